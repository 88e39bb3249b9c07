"""Speaks to the platform for old hub boards that only answer HTTP."""
