"""The documents that users, connectors and hubs write, and the rules that they share."""
