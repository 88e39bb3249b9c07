"""Rooms and endpoints: their state and status, and asking or telling them something."""
