"""Keep troubles and creation keys."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    with op.batch_alter_table("devices", schema=None) as batch_op:
        batch_op.add_column(sa.Column("creation_key", sa.Text(), nullable=True))
        batch_op.add_column(
            sa.Column("timed_out_at", sa.Double(), nullable=False, server_default="0")
        )
        batch_op.add_column(sa.Column("mishaps", sa.Text(), nullable=True))
        batch_op.add_column(sa.Column("health", sa.Text(), nullable=True))
        batch_op.create_index(batch_op.f("ix_devices_creation_key"), ["creation_key"], unique=False)
