"""Loading and storing the facts of the cores."""
