"""What talks to nats-server: its configuration, admission, streams and sessions."""
