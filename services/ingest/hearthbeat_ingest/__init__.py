"""Devices: who may connect, what was heard from them, and their status."""
