"""What the four services send and read through the broker: events, hubs' messages and news."""
