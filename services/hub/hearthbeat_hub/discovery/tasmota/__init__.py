"""Tasmota's own discovery: `tasmota/discovery/MAC/config`, and `sensors` beside it."""
