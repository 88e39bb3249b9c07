"""Keep each home's key for masks."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("homes", sa.Column("mask_key", sa.Text(), nullable=True))
