"""Keep each shadow routine's tally."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("agreed", "differed", "unknown"):
        op.add_column("routines", sa.Column(name, sa.BigInteger(), nullable=True))
