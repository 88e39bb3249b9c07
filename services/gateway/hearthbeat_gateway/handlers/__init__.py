"""The HTTP handlers. A handler's name is its operation id in the OpenAPI document, its docstring is
its summary, and its module's name is its tag.
"""
