"""Home Assistant's templates, parsed by Jinja and written again in the routines' own words.

Nothing is rendered. Each node of the tree becomes a `Value`, which is worked out as far as it can
be now: a blueprint's inputs are constants, and a state that is `on` or `off` is a choice between
two. That is how an action or an entity that a template names becomes an `if` over written ones.
"""
