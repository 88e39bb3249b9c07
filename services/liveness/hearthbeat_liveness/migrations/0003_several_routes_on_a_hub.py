"""Several routes on a hub, and its search for dead things."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("endpoints", sa.Column("hub_route", sa.Text(), nullable=True))
    op.create_table(
        "replacements",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("old_id", sa.Text(), nullable=False),
        sa.Column("new_id", sa.Text(), nullable=False),
        sa.Column("by_owner", sa.Boolean(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("property_id", "revision", name=op.f("pk_replacements")),
    )
    op.add_column("endpoints", sa.Column("on_wall_switch", sa.Boolean(), nullable=True))
    overdue = sa.Column("overdue", sa.Boolean(), server_default=sa.false(), nullable=False)
    op.add_column("endpoints", overdue)
    op.add_column("homes", sa.Column("searching_until", sa.BigInteger(), nullable=True))
    op.add_column("homes", sa.Column("hub_features", sa.JSON(), nullable=True))
    op.add_column("jobs", sa.Column("members", sa.JSON(), nullable=True))
