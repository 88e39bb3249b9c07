"""Loads and stores the state that the modules of `core` work on."""
