"""Share work among replicas."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "roll_call",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("lap", sa.BigInteger(), nullable=False),
        sa.Column("after", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_roll_call")),
    )
    op.create_table(
        "stale_layouts",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("property_id", name=op.f("pk_stale_layouts")),
    )
    op.create_index(op.f("ix_stale_layouts_due_at"), "stale_layouts", ["due_at"])
