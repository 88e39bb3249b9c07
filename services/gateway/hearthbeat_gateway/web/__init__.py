"""The HTTP machinery: how a declared handler is served, and described in OpenAPI."""
