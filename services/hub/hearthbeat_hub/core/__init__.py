"""Every decision the hub makes, with no I/O and no clock. Start at `hub.py`."""
