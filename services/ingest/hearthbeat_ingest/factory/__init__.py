"""Devices that a maker registers before they have a home, and their way from home to home."""
