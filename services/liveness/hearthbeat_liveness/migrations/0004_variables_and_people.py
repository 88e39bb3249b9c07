"""Variables and people."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "own_things",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=True),
        sa.Column("tenure", sa.BigInteger(), nullable=False),
        sa.Column("hub_id", sa.Text(), nullable=True),
        sa.Column("held", sa.BigInteger(), nullable=True),
        sa.Column("phone_hash", sa.Text(), nullable=True),
        sa.Column("trail", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("property_id", "address", name=op.f("pk_own_things")),
    )
    op.create_index(op.f("ix_own_things_phone_hash"), "own_things", ["phone_hash"], unique=True)
    op.add_column("homes", sa.Column("hold_since", sa.BigInteger(), nullable=True))
    op.add_column("homes", sa.Column("hold_at", sa.BigInteger(), nullable=True))
    op.create_index(op.f("ix_homes_hold_at"), "homes", ["hold_at"])
