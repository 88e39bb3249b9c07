"""What the hub knows of each thing, and how it finds out more."""
