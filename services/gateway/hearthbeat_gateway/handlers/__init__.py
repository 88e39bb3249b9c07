"""What each route does. Its docstring is its summary in the OpenAPI document."""
