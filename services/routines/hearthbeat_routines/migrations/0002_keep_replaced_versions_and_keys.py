"""Keep replaced versions and keys."""

import json
from datetime import datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "checkpoint",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_checkpoint")),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("replaced_at", sa.BigInteger(), nullable=False),
        sa.Column("assessment", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_versions")),
    )
    with op.batch_alter_table("versions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_versions_property_id"), ["property_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_versions_replaced_at"), ["replaced_at"], unique=False)

    with op.batch_alter_table("routines", schema=None) as batch_op:
        batch_op.add_column(sa.Column("idempotency_key", sa.Text(), nullable=True))
        batch_op.create_index(
            batch_op.f("ix_routines_idempotency_key"), ["idempotency_key"], unique=True
        )

    # Every home is compiled again at the next sweep.
    op.execute("UPDATE homes SET due_at = 1 WHERE deleted_at IS NULL")
    # A hub could date a run before any time that can be read back.
    op.execute("UPDATE runs SET created_at = stored_at WHERE created_at < 0")
    _date_the_cancels()


def _date_the_cancels() -> None:
    """A cancel had a time at which it was given up. Now it has the time of asking."""
    connection = op.get_bind()
    find = sa.text("SELECT id, entry FROM runs WHERE due_at > 0")
    for id, text in connection.execute(find).all():
        entry = json.loads(text)
        if until := entry.pop("cancel_until", None):
            asked = datetime.fromisoformat(until) - timedelta(minutes=10)
            entry["run"]["cancelRequestedAt"] = asked.isoformat()
            store = sa.text("UPDATE runs SET entry = :entry WHERE id = :id")
            connection.execute(store, {"id": id, "entry": json.dumps(entry)})
