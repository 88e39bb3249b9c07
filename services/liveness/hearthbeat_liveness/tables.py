"""The tables. Columns are named after the fields of the core's dataclasses."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
    text,
)

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Instant
from hearthbeat_records import history

metadata = schema.new_metadata()

homes = Table(
    "homes",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("revision", BigInteger, nullable=False, default=0),
    Column("time_zone", Text, nullable=False, default="UTC"),
    Column("property_revision", BigInteger, nullable=False, default=-1, key="home_revision"),
    Column("hub_id", Text, index=True),
    Column("hub_revision", BigInteger, nullable=False, default=-1),
    Column("inventory_at", Instant),
    Column("deleted", Boolean, nullable=False, default=False),
    Column("behind_since", Instant),
    Column("resync_at", Instant, index=True),
    Column("searching_until", Instant),
    # The hub's features, keyed by the id of the hub that sent the last inventory, since the home
    # may have another hub by now.
    Column("hub_features", JSON),
    # When the hub last had to be told of variables or people, and when it is told again.
    Column("hold_since", Instant),
    Column("hold_at", Instant, index=True),
    # When the home got its present hub, and from when on a restore may have lost that hub's
    # readings.
    Column("hub_since", Instant),
    Column("recount_since", Instant),
)

# This table has one row. See `checkpoints.py`.
checkpoint = Table(
    "checkpoint",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("number", BigInteger, nullable=False),
    Column("at", Instant, nullable=False),
    Column("resumed_at", Instant, nullable=False),
    Column("stopped", Boolean, nullable=False, server_default=false()),
    Column("gateway_at", Instant),
    Column("gateway_since", Instant),
)

routes = Table(
    "routes",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("id", Text, primary_key=True),
    Column("health", JSON, nullable=False),
    Column("down_reason", Text),
    Column("down_since", Instant),
    Column("due_at", Instant, index=True),
)

rooms = Table(
    "rooms",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, index=True, key="home_id"),
    Column("name", Text, nullable=False),
)

things = Table(
    "endpoints",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, key="home_id"),
    Column("route", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("traits", JSON, nullable=False),
    Column("named_by_household", Boolean, nullable=False),
    Column("room_id", Text),
    Column("enabled", Boolean, nullable=False),
    Column("left_at", Instant, index=True),
    Column("state", JSON, nullable=False),
    Column("field_times", JSON, nullable=False),
    Column("state_updated_at", Instant),
    Column("unreachable_since", Instant),
    Column("silent_since", Instant),
    Column("recheck_at", Instant, index=True),
    Column("recorded_status", Text),
    Column("stale_at", Instant, index=True),
    Column("ignored", JSON, nullable=False, server_default="{}"),
    Column("left_out", Text),
    Column("watched_since", Instant),
    Column("restored", Boolean, nullable=False, server_default=false()),
    Column("episodes", JSON, nullable=False, server_default="{}"),
    Column("hub_route", Text),
    Column("on_wall_switch", Boolean),
    Column("overdue", Boolean, nullable=False, server_default=false()),
    Index(None, "home_id", "route", "address", unique=True),
)

own_things = Table(
    "own_things",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("address", Text, primary_key=True),
    Column("stamp", BigInteger),
    Column("tenure", BigInteger, nullable=False),
    Column("hub_id", Text),
    Column("held", BigInteger),
    Column("phone_hash", Text, index=True, unique=True),
    Column("trail", JSON),
)

inventory_parts = Table(
    "inventory_parts",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("inventory_id", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("message", Text, nullable=False),
)

nodes = Table(
    "nodes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("is_node", Boolean, nullable=False, server_default=false()),
    Column("property_id", Text, index=True, key="home_id"),
    Column("moved_at", Instant),
    Column("inventory_at", Instant),
    Column("features", JSON, nullable=False, server_default="[]"),
    Column("resyncs", Integer),
    Column("resync_at", Instant, index=True),
)

node_parts = Table(
    "node_parts",
    metadata,
    Column("node_id", Text, primary_key=True),
    Column("inventory_id", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("property_id", Text, index=True, key="home_id"),
    Column("at", Instant, nullable=False),
    Column("message", Text, nullable=False),
)

_OPEN = text("result IS NULL")
jobs = Table(
    "jobs",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("id", Text, primary_key=True),
    Column("address", Text, primary_key=True),
    Column("endpoint_id", Text, nullable=False, key="thing_id"),
    Column("route", Text, nullable=False),
    Column("operation", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("deadline", Instant, nullable=False),
    Column("waiter", Text, index=True),
    Column("fingerprint", Text, nullable=False),
    Column("taken_at", Instant),
    Column("result", Text),
    Column("reason", Text),
    Column("members", JSON),
    Column("forget_at", Instant, nullable=False, index=True),
    Index(None, "home_id", "route", sqlite_where=_OPEN, postgresql_where=_OPEN),
    Index(None, "deadline", sqlite_where=_OPEN, postgresql_where=_OPEN),
)

watches = Table(
    "watches",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("subject_id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("explanation", Text, nullable=False),
    Column("down", Boolean, nullable=False),
    Column("told_down", Boolean, nullable=False),
    Column("unstable", Boolean, nullable=False),
    Column("told_unstable", Boolean, nullable=False),
    Column("changed_at", Instant),
    Column("flips", JSON, nullable=False),
    Column("due_at", Instant, index=True),
)

replacements = Table(
    "replacements",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("revision", BigInteger, primary_key=True),
    Column("old_id", Text, nullable=False),
    Column("new_id", Text, nullable=False),
    Column("by_owner", Boolean, nullable=False),
    Column("at", Instant, nullable=False),
)

reading_log = Table(
    "reading_log",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("noted", LargeBinary, nullable=False),
)

new_readings = Table(
    "new_readings",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    # Roughly when the row was added, in microseconds since 1970.
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("noted", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

reading_chunks = Table(
    "reading_chunks",
    metadata,
    Column("endpoint_id", Text, primary_key=True, key="thing_id"),
    Column("field", Text, primary_key=True),
    Column("first_at", BigInteger, primary_key=True, autoincrement=False),
    Column("last_at", BigInteger, nullable=False),
    Column("readings", Integer, nullable=False),
    Column("is_whole", Boolean, nullable=False),
    Column("hours", LargeBinary, nullable=False),
    # This large column is last, so that SQLite can read the rest of a row without it.
    Column("whole", LargeBinary, nullable=False),
    Index(None, "is_whole", "last_at"),
)

route_spans = Table(
    "route_spans",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("route", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("since", Instant, primary_key=True),
    Column("until", Instant, index=True),
)

status_changes = history.status_changes(metadata)
