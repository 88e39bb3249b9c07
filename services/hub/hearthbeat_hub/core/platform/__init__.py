"""The hub's side of each conversation with the platform."""
