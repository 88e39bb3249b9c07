"""What the services send and read through the broker: events, hubs' messages, screen updates."""
