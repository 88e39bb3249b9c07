"""How a declared route becomes HTTP and OpenAPI."""
