"""A rehearsal: what the hub is asked, and its answer in words."""
