"""Note whether an owner saved a routine."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("routines", sa.Column("by_owner", sa.Boolean(), nullable=True))
