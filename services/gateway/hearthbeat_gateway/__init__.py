"""The HTTP API, and the accounts and properties behind it."""
