"""The database. Every change is made to one home, under its lock: see `home.py`."""
