"""Things of nodes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "node_parts",
        sa.Column("node_id", sa.Text(), nullable=False),
        sa.Column("inventory_id", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("property_id", sa.Text(), nullable=True),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("node_id", "inventory_id", "part", name=op.f("pk_node_parts")),
    )
    with op.batch_alter_table("node_parts", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_node_parts_property_id"), ["property_id"], unique=False
        )

    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("is_node", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("property_id", sa.Text(), nullable=True),
        sa.Column("moved_at", sa.BigInteger(), nullable=True),
        sa.Column("inventory_at", sa.BigInteger(), nullable=True),
        sa.Column("features", sa.JSON(), server_default="[]", nullable=False),
        sa.Column("resyncs", sa.Integer(), nullable=True),
        sa.Column("resync_at", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_nodes")),
    )
    with op.batch_alter_table("nodes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_nodes_property_id"), ["property_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_nodes_resync_at"), ["resync_at"], unique=False)
