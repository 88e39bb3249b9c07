"""Rooms and things: their state and status, and asking or telling them something."""
