"""Make devices in batches."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("creation_key", sa.Text(), nullable=True),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_batches")),
    )
    with op.batch_alter_table("batches", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_batches_created_at_id"), ["created_at", "id"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_batches_creation_key"), ["creation_key"], unique=False)

    with op.batch_alter_table("devices", schema=None) as batch_op:
        batch_op.add_column(sa.Column("serial", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("folded_serial", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("model", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("batch_id", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("claim_code_hash", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("claimed_at", sa.Double(), nullable=True))
        batch_op.add_column(sa.Column("released_at", sa.Double(), nullable=True))
        batch_op.create_index(
            batch_op.f("ix_devices_claim_code_hash"), ["claim_code_hash"], unique=True
        )
        batch_op.create_index(
            batch_op.f("ix_devices_folded_serial"), ["folded_serial"], unique=True
        )
