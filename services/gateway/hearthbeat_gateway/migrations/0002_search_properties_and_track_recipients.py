"""Search properties and track recipients."""

import sqlalchemy as sa
from alembic import op

from hearthbeat_gateway import searching

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    in_byte_order = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    for table, column, kind in (
        ("deliveries", "reached", sa.Text()),
        ("properties", "sort_key", in_byte_order),
        ("properties", "search_text", sa.Text()),
    ):
        op.add_column(table, sa.Column(column, kind, server_default="", nullable=False))

    connection = op.get_bind()
    keys = [
        {"id": id, "key": searching.sort_key(name), "text": searching.search_text(name, address)}
        for id, name, address in connection.execute(
            sa.text("SELECT id, name, address FROM properties")
        )
    ]
    if keys:
        fill = "UPDATE properties SET sort_key = :key, search_text = :text WHERE id = :id"
        connection.execute(sa.text(fill), keys)
    op.create_index(op.f("ix_properties_sort_key_id"), "properties", ["sort_key", "id"])
