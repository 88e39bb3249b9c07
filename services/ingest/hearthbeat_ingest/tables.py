"""Ingest's tables.

Times are seconds since 1970 as doubles, which is how the rules take them: turning each heartbeat's
times into datetimes and back would cost more than storing it.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table, Text, func

from hearthbeat_chassis import schema
from hearthbeat_ingest.core import evidence
from hearthbeat_ingest.core.status import Status
from hearthbeat_records import history

metadata = schema.new_metadata()

# The `home_id` of a factory device that no home has claimed.
NO_HOME = ""

devices = Table(
    "devices",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, key="home_id"),
    Column("name", Text, nullable=False),
    Column("folded_name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("grace_seconds", Integer),
    Column("relay_id", Text, index=True),
    Column("created_at", Double, nullable=False),
    Column("password_hash", Text, nullable=False),
    # Goes up whenever an open session's rights are out of date.
    Column("access_revision", Integer, nullable=False, default=1),
    # A digest of the idempotency key that it was created with.
    Column("creation_key", Text, index=True),
    Column("refused_at", Double),
    Column("refusal", Text),
    *(Column(name, Double, nullable=False, default=evidence.NEVER) for name in evidence.FIELDS),
    # When to ask the broker about a goodbye.
    Column("ask_at", Double, index=True),
    # The status that the sweep last saw and since when, which a network cut that is found later
    # cannot take back, and when the sweep looks again.
    Column("swept_status", Text, nullable=False),
    Column("swept_since", Double, nullable=False),
    Column("sweep_at", Double, index=True),
    Column("hub_voice", Text),
    Column("relay_voice", Text),
    Column("telemetry", Text),
    Column("firmware", Text),
    # As `mishaps.py` and `health.py` write them. Null for none.
    Column("mishaps", Text),
    Column("health", Text),
    # Only a device that was made in a batch has these.
    Column("serial", Text),
    Column("folded_serial", Text, index=True, unique=True),
    Column("model", Text),
    Column("batch_id", Text),
    Column("claim_code_hash", Text, index=True, unique=True),
    # When its present home claimed it, and when it last left a home.
    Column("claimed_at", Double),
    Column("released_at", Double),
    Index(None, "home_id", "created_at", "id"),
    Index(None, "closed_at"),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("kind", Text, nullable=False),
    # How many devices were made in it.
    Column("size", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    # Digests of the idempotency key that it was made with, and of the request.
    Column("creation_key", Text, index=True),
    Column("request_digest", Text, nullable=False),
    Index(None, "created_at", "id"),
)

# The columns that the fleet is counted by. Each is empty for a device that has no value.
TRAITS = ("model", "batch_id", "firmware")

# The text that each device is searched by. This table is apart from `devices`, so that no heartbeat
# pays for its index. Triggers on `devices` write this table and `fleet_count_changes`; on SQLite, a
# migration that copies `devices` to alter it has to make them again.
fleet = Table(
    "fleet",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in (*TRAITS, "status", "search_text")),
)
FLEET_TERMS = func.fleet_terms(*fleet.c["search_text", *TRAITS, "status"])
Index("ix_fleet_terms", FLEET_TERMS, postgresql_using="gin").ddl_if(dialect="postgresql")

fleet_counts = Table(
    "fleet_counts",
    metadata,
    *(Column(name, Text, primary_key=True) for name in TRAITS),
    *(Column(status.value, Integer, nullable=False) for status in Status),
)

# What has yet to be added to `fleet_counts`.
fleet_count_changes = Table(
    "fleet_count_changes",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    *(Column(name, Text, nullable=False) for name in TRAITS),
    *(Column(status.value, Integer, nullable=False) for status in Status),
)

homes = Table(
    "properties",
    metadata,
    Column("id", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False, default=-1),
    Column("time_zone", Text),
    Column("self_hosted", Boolean, nullable=False, default=False),
    Column("hub_id", Text),
    Column("hub_revision", BigInteger, nullable=False, default=0),
    Column("deleted", Boolean, nullable=False, default=False),
    # When a deleted home's hub is revoked, even if it has not confirmed that it is empty.
    Column("revoke_at", Double, index=True),
)

# How far each stream has been read, and the newest tick in what was read.
positions = Table(
    "positions",
    metadata,
    Column("stream", Text, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("heard_to", Double, nullable=False),
)

gaps = Table(
    "gaps",
    metadata,
    Column("ends_at", Double, primary_key=True),
    Column("starts_at", Double, nullable=False),
)

# Past spans in which a relay was away. A present absence follows from the relay's evidence.
relay_absences = Table(
    "relay_absences",
    metadata,
    Column("relay_id", Text, primary_key=True),
    Column("ends_at", Double, primary_key=True, index=True),
    Column("starts_at", Double, primary_key=True),
)

# Devices whose sessions must be checked against their present rights.
evictions = Table(
    "evictions",
    metadata,
    Column("device_id", Text, primary_key=True),
    Column("ordered_at", Double, nullable=False),
    Column("due_at", Double, nullable=False, index=True),
)

# Work that one replica does for all.
chores = Table(
    "chores",
    metadata,
    Column("name", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
)

status_changes = history.status_changes(metadata)

EVIDENCE = [devices.c[name] for name in evidence.FIELDS]
