"""Address and tag notifications."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "tags",
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("hub_id", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("heard_at", sa.BigInteger(), nullable=False),
        sa.Column("notification_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["property_id"], ["properties.id"], name=op.f("fk_tags_property_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("property_id", "tag", name=op.f("pk_tags")),
    )
    op.create_index(op.f("ix_tags_heard_at"), "tags", ["heard_at"])
    for column in (
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("priority", sa.Integer(), server_default="2", nullable=False),
        sa.Column("tag", sa.Text(), nullable=True),
        sa.Column("recipients", sa.Text(), server_default="", nullable=False),
    ):
        op.add_column("notifications", column)
    op.add_column("targets", sa.Column("user_id", sa.Text(), nullable=True))
