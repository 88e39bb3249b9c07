"""The HTTP API, and the accounts and homes behind it."""
