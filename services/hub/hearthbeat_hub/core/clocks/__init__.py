"""The hub's times: its own, the platform's, and those of the calendar and the sun."""
