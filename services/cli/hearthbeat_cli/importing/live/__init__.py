"""Importing into a home on a running platform, and handing each job over from there."""
