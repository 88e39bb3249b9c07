"""What starts a routine, or ends a run's wait. Start at `triggers.py`."""
