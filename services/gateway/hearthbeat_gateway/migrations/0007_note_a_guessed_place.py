"""Note a guessed place."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    column = sa.Column("place_guessed", sa.Boolean(), server_default="0", nullable=False)
    op.add_column("properties", column)
