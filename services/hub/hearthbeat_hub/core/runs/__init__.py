"""Runs, from a start to a result. Start at `runner.py`, then `execution.py`."""
