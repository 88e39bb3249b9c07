"""Home Assistant's actions as steps. Start at `flow.py`."""
