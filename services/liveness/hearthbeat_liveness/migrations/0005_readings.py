"""Readings."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "new_readings",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("noted", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("property_id", "number", name=op.f("pk_new_readings")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reading_chunks",
        sa.Column("endpoint_id", sa.Text(), nullable=False),
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("first_at", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.Column("readings", sa.Integer(), nullable=False),
        sa.Column("is_whole", sa.Boolean(), nullable=False),
        sa.Column("hours", sa.LargeBinary(), nullable=False),
        sa.Column("whole", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("endpoint_id", "field", "first_at", name=op.f("pk_reading_chunks")),
    )
    with op.batch_alter_table("reading_chunks", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_reading_chunks_is_whole_last_at"), ["is_whole", "last_at"], unique=False
        )

    op.create_table(
        "route_spans",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("route", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint(
            "property_id", "route", "kind", "since", name=op.f("pk_route_spans")
        ),
    )
    with op.batch_alter_table("route_spans", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_route_spans_until"), ["until"], unique=False)

    with op.batch_alter_table("homes", schema=None) as batch_op:
        batch_op.add_column(sa.Column("hub_since", sa.BigInteger(), nullable=True))
        batch_op.add_column(sa.Column("recount_since", sa.BigInteger(), nullable=True))
