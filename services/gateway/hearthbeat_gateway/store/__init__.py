"""The gateway's own records."""
