"""A client of the Developer gateway, and the Home Assistant connector that is built on it."""
