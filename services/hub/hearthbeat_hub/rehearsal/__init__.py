"""Playing one routine through a stretch of time, with the real engine and no effect."""
