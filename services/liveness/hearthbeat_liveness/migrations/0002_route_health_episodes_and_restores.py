"""Route health, episodes and restores."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "checkpoint",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("resumed_at", sa.BigInteger(), nullable=False),
        sa.Column("stopped", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("gateway_at", sa.BigInteger(), nullable=True),
        sa.Column("gateway_since", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_checkpoint")),
    )
    op.create_table(
        "routes",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("health", sa.JSON(), nullable=False),
        sa.Column("down_reason", sa.Text(), nullable=True),
        sa.Column("down_since", sa.BigInteger(), nullable=True),
        sa.Column("due_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("property_id", "id", name=op.f("pk_routes")),
    )
    with op.batch_alter_table("routes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_routes_due_at"), ["due_at"], unique=False)

    with op.batch_alter_table("endpoints", schema=None) as batch_op:
        batch_op.add_column(sa.Column("ignored", sa.JSON(), server_default="{}", nullable=False))
        batch_op.add_column(sa.Column("left_out", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("watched_since", sa.BigInteger(), nullable=True))
        batch_op.add_column(
            sa.Column("restored", sa.Boolean(), server_default=sa.false(), nullable=False)
        )
        batch_op.add_column(sa.Column("episodes", sa.JSON(), server_default="{}", nullable=False))

    with op.batch_alter_table("homes", schema=None) as batch_op:
        batch_op.add_column(sa.Column("behind_since", sa.BigInteger(), nullable=True))
        batch_op.add_column(sa.Column("resync_at", sa.BigInteger(), nullable=True))
        batch_op.create_index(batch_op.f("ix_homes_resync_at"), ["resync_at"], unique=False)
