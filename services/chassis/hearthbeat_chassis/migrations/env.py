"""Alembic's entry point for every service. The caller supplies an open transaction."""

from alembic import context

from hearthbeat_chassis.database import Instant


def _render(kind, item, _):
    return "sa.BigInteger()" if kind == "type" and isinstance(item, Instant) else False


context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes.get("metadata"),
    render_as_batch=True,
    render_item=_render,
)
context.run_migrations()
