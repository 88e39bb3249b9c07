"""First tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "chores",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_chores")),
    )
    op.create_table(
        "devices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("property_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("grace_seconds", sa.Integer(), nullable=True),
        sa.Column("relay_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("access_revision", sa.Integer(), nullable=False),
        sa.Column("refused_at", sa.Double(), nullable=True),
        sa.Column("refusal", sa.Text(), nullable=True),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("said_online", sa.Double(), nullable=False),
        sa.Column("said_offline", sa.Double(), nullable=False),
        sa.Column("session_start", sa.Double(), nullable=False),
        sa.Column("closed_start", sa.Double(), nullable=False),
        sa.Column("closed_at", sa.Double(), nullable=False),
        sa.Column("listed_at", sa.Double(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("ask_at", sa.Double(), nullable=True),
        sa.Column("swept_status", sa.Text(), nullable=False),
        sa.Column("swept_since", sa.Double(), nullable=False),
        sa.Column("sweep_at", sa.Double(), nullable=True),
        sa.Column("hub_voice", sa.Text(), nullable=True),
        sa.Column("relay_voice", sa.Text(), nullable=True),
        sa.Column("telemetry", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_devices")),
    )
    with op.batch_alter_table("devices", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_devices_ask_at"), ["ask_at"], unique=False)
        batch_op.create_index(batch_op.f("ix_devices_closed_at"), ["closed_at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_devices_id_property_id_folded_name"),
            ["id", "property_id", "folded_name"],
            unique=False,
        )
        batch_op.create_index(
            batch_op.f("ix_devices_property_id_created_at_id"),
            ["property_id", "created_at", "id"],
            unique=False,
        )
        batch_op.create_index(batch_op.f("ix_devices_relay_id"), ["relay_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_devices_sweep_at"), ["sweep_at"], unique=False)
        batch_op.create_index(
            batch_op.f("ix_devices_swept_status_id"), ["swept_status", "id"], unique=False
        )

    op.create_table(
        "evictions",
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("ordered_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("device_id", name=op.f("pk_evictions")),
    )
    with op.batch_alter_table("evictions", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_evictions_due_at"), ["due_at"], unique=False)

    op.create_table(
        "gaps",
        sa.Column("ends_at", sa.Double(), nullable=False),
        sa.Column("starts_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("ends_at", name=op.f("pk_gaps")),
    )
    op.create_table(
        "outbox",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("headers", sa.Text(), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_outbox")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "positions",
        sa.Column("stream", sa.Text(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("heard_to", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("stream", name=op.f("pk_positions")),
    )
    op.create_table(
        "properties",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=True),
        sa.Column("self_hosted", sa.Boolean(), nullable=False),
        sa.Column("hub_id", sa.Text(), nullable=True),
        sa.Column("hub_revision", sa.BigInteger(), nullable=False),
        sa.Column("deleted", sa.Boolean(), nullable=False),
        sa.Column("revoke_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_properties")),
    )
    with op.batch_alter_table("properties", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_properties_revoke_at"), ["revoke_at"], unique=False)

    op.create_table(
        "relay_absences",
        sa.Column("relay_id", sa.Text(), nullable=False),
        sa.Column("ends_at", sa.Double(), nullable=False),
        sa.Column("starts_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("relay_id", "ends_at", "starts_at", name=op.f("pk_relay_absences")),
    )
    with op.batch_alter_table("relay_absences", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_relay_absences_ends_at"), ["ends_at"], unique=False)

    op.create_table(
        "status_changes",
        sa.Column("subject_id", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("explanation", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("subject_id", "at", name=op.f("pk_status_changes")),
    )
    with op.batch_alter_table("status_changes", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_status_changes_at"), ["at"], unique=False)
