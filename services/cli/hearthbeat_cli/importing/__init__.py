"""Bringing Home Assistant's automations over as routines. Start at `translation.py`."""
