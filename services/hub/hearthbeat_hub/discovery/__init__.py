"""The route to whatever announces itself on the home's broker. No I/O."""
