"""Several routes on a hub."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("endpoints", sa.Column("hub_route", sa.Text(), nullable=True))
