"""The routines service's tables. The cores' state is JSON, and what is searched is a column."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Instant

metadata = schema.new_metadata()

homes = Table(
    "homes",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("due_at", Instant, index=True),
    Column("deleted_at", Instant, index=True),
    Column("installation", Text, nullable=False),
    Column("grants", Text, nullable=False),
    Column("contents", Text, nullable=False),
    Column("layout", Text, nullable=False),
    Column("mask_key", Text),
)

# Every hub that was ever assigned, and a tombstone for each deleted device.
hubs = Table(
    "hubs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, key="home_id"),
    Column("deleted_at", Instant, index=True),
)

# A deleted routine keeps its name for the runs that a cut-off hub may yet report.
routines = Table(
    "routines",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, key="home_id"),
    Column("position", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("deleted_at", Instant, index=True),
    Column("brief", Text, nullable=False),
    Column("definition", Text, nullable=False),
    Column("assessment", Text, nullable=False),
    Column("idempotency_key", Text, index=True, unique=True),
    Column("by_owner", Boolean),  # Null in rows saved before this column existed.
    # The tally of a shadow routine's present version.
    Column("agreed", BigInteger),
    Column("differed", BigInteger),
    Column("unknown", BigInteger),
    Index(None, "home_id", "position"),
)

# How each routine read before an edit or its deletion, for the runs of that version.
versions = Table(
    "versions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, index=True, key="home_id"),
    Column("replaced_at", Instant, nullable=False, index=True),
    Column("assessment", Text, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, key="home_id"),
    Column("routine_id", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("stored_at", Instant, nullable=False, index=True),
    Column("due_at", Instant, index=True),
    Column("queued", Boolean, nullable=False),
    Column("owed_by", Text, index=True),  # The hub, until the run has ended.
    Column("idempotency_key", Text, unique=True),
    Column("start", Text),
    Column("trace", Text),
    Column("entry", Text, nullable=False),
    Index(None, "home_id", "due_at"),
    Index(None, "routine_id", "created_at", "id"),
)

# One row, with the count by which a restore is noticed.
checkpoint = Table(
    "checkpoint",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("number", BigInteger, nullable=False),
)

# One row, with the position of the poll for receipts (see `receipt_poll.py`).
roll_call = Table(
    "roll_call",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("lap", BigInteger, nullable=False),
    Column("after", Text, nullable=False),
)

stale_layouts = Table(
    "stale_layouts",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    Column("revision", BigInteger, nullable=False),
    Column("due_at", Instant, nullable=False, index=True),
)

effects = Table(
    "effects",
    metadata,
    Column("id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, index=True, key="home_id"),
    Column("hub_id", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("created_at", Instant, nullable=False, index=True),
    Column("answer", Text),
)
