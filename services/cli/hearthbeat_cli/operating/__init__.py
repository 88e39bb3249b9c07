"""Running the platform on one machine, and looking after it."""
