"""What the hub heard in the last 14 days, for rehearsals and for the platform's readings."""
