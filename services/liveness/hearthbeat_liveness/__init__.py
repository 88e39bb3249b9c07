"""Rooms and things: their state, status and readings, and the commands and reads sent to them."""
