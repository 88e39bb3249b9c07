"""The commands that use a running platform, through its public HTTP API alone."""
