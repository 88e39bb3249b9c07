"""Passing the services' screen updates on to open consoles, as server-sent events."""
