"""The home that `hearthbeat up --demo` adds: a real hub, and simulated things."""
