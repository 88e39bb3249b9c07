"""The documents that users, connectors and hubs write. Imports only Pydantic."""
