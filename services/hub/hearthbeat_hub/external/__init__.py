"""Requests that routines send beyond the home's things, and messages that triggers wait for."""
