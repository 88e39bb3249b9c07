"""The gateway's tables. The database's names say "property" where the code's keys say "home"."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    func,
)

from hearthbeat.common.v1.common_pb2 import PRIORITY_NORMAL
from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Instant

metadata = schema.new_metadata()

_IN_BYTE_ORDER = Text().with_variant(Text(collation="C"), "postgresql")


def _parent(table: str) -> ForeignKey:
    return ForeignKey(f"{table}.id", ondelete="CASCADE")


def _part_of(name: str, table: str, *, key: bool = False, index: bool = False) -> Column[str]:
    return Column(name, Text, _parent(table), nullable=False, primary_key=key, index=index)


def _home_column(*, key: bool = False, index: bool = False) -> Column[str]:
    parent = _parent("properties")
    return Column(
        "property_id", Text, parent, nullable=False, primary_key=key, index=index, key="home_id"
    )


users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("email", Text, nullable=False, unique=True),
    Column("password_hash", Text),
    Column("staff", Boolean, nullable=False),
    Column("disabled", Boolean, nullable=False, server_default="0"),
    # Staff, a mailed link or the OpenID Connect provider has shown that the address is theirs.
    Column("email_confirmed", Boolean, nullable=False, server_default="0"),
    Column("made_by_staff", Boolean, nullable=False, server_default="1"),
)
SHOWN_USER = (
    users.c.id,
    users.c.email,
    users.c.staff,
    users.c.password_hash.is_not(None).label("has_password"),
    users.c.email_confirmed,
    users.c.disabled,
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_hash", Text, primary_key=True),
    _part_of("user_id", "users", index=True),
    # Null for the lasting token from the settings.
    Column("expires_at", Instant, index=True),
    Column("name", Text),  # Only an API token has one.
    Column("created_at", Instant),
    Column("user_agent", Text),
)

# The identities at an OpenID Connect provider that sign in to each account.
identities = Table(
    "identities",
    metadata,
    Column("issuer", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    _part_of("user_id", "users", index=True),
)

# The one-time links of invitations, password resets and sign-ups.
links = Table(
    "links",
    metadata,
    Column("id", Text, primary_key=True),
    Column("code_hash", Text, nullable=False, unique=True),
    Column("purpose", Text, nullable=False),
    Column("email", Text, nullable=False, index=True),
    Column("mailed", Boolean, nullable=False),
    Column("expires_at", Instant, nullable=False, index=True),
    # The owner or staff account that made the link, if any did.
    Column("issuer_id", Text, ForeignKey("users.id", ondelete="CASCADE"), index=True),
    # Whose password a reset sets.
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), index=True),
    # The home and the role that an invitation gives.
    Column(
        "property_id",
        Text,
        ForeignKey("properties.id", ondelete="CASCADE"),
        index=True,
        key="home_id",
    ),
    Column("role", Text),
)

# A used code stays, expired, so that a restart with the same settings does not revive it.
sign_in_codes = Table(
    "sign_in_codes",
    metadata,
    Column("code_hash", Text, primary_key=True),
    Column("expires_at", Instant, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("key", Text, primary_key=True),
    Column("used", Integer, nullable=False),
    Column("ends_at", Instant, nullable=False, index=True),
)

homes = Table(
    "properties",
    metadata,
    Column("id", Text, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("name", Text, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("latitude", Double, nullable=False),
    Column("longitude", Double, nullable=False),
    Column("place_guessed", Boolean, nullable=False, server_default="0"),
    Column("address", Text),
    Column("hosting", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    # Both come from `searching.py`, so that the two databases agree whatever their locale.
    Column("sort_key", _IN_BYTE_ORDER, nullable=False, server_default=""),
    Column("search_text", Text, nullable=False, server_default=""),
    Index(None, "created_at", "id"),
    Index(None, "sort_key", "id"),
)

# The indexes that the chassis's `text_search.py` uses.
for searched in (homes.c.search_text, users.c.email):
    Index(f"ix_{searched.table.name}_terms", func.terms(searched), postgresql_using="gin").ddl_if(
        dialect="postgresql"
    )

deleted_homes = Table(
    "deleted_properties",
    metadata,
    Column("id", Text, primary_key=True),
    Column("deleted_at", Instant, nullable=False),
)

memberships = Table(
    "memberships",
    metadata,
    _home_column(key=True),
    _part_of("user_id", "users", key=True, index=True),
    Column("role", Text, nullable=False),
)

developer_apps = Table(
    "developer_apps",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column(
        "sandbox_property_id",
        Text,
        _parent("properties"),
        nullable=False,
        index=True,
        key="sandbox_home_id",
    ),
)

app_credentials = Table(
    "app_credentials",
    metadata,
    _part_of("developer_app_id", "developer_apps", key=True),
    Column("environment", Text, primary_key=True),
    Column("app_id", Text, nullable=False, unique=True),
    Column("secret_hash", Text, nullable=False),
)

connectors = Table(
    "connectors",
    metadata,
    _part_of("developer_app_id", "developer_apps", key=True),
    _home_column(key=True, index=True),
)

notifications = Table(
    "notifications",
    metadata,
    Column("id", Text, primary_key=True),
    _home_column(),
    Column("kind", Integer, nullable=False),
    Column("text", Text, nullable=False),
    Column("created_at", Instant, nullable=False, index=True),
    Column("title", Text),
    Column("priority", Integer, nullable=False, server_default=str(PRIORITY_NORMAL)),
    Column("tag", Text),
    # Users' ids, separated by spaces. Empty for a notification that is for everyone.
    Column("recipients", Text, nullable=False, server_default=""),
    Index(None, "home_id", "created_at", "id"),
)

# The latest use of each tag. The row outlasts a clearing, so a delayed earlier use is ignored.
tags = Table(
    "tags",
    metadata,
    _home_column(key=True),
    Column("tag", Text, primary_key=True),
    Column("hub_id", Text, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("heard_at", Instant, nullable=False, index=True),
    Column("notification_id", Text, nullable=False),  # Empty after a clearing.
)

targets = Table(
    "targets",
    metadata,
    Column("id", Text, primary_key=True),
    _home_column(index=True),
    Column("position", Integer, nullable=False),
    Column("url", Text, nullable=False),
    Column("failing", Boolean, nullable=False),
    # The member whom the target belongs to. Null for a target that the household shares.
    Column("user_id", Text),
    # True if the member added the target. Its URL is then sealed, and staff's list leaves it out.
    Column("self_set", Boolean, nullable=False, server_default="0"),
)

deliveries = Table(
    "deliveries",
    metadata,
    _part_of("target_id", "targets", key=True),
    _part_of("notification_id", "notifications", key=True, index=True),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Instant, nullable=False, index=True),
    # A digest for each recipient and piece that earlier attempts delivered, separated by spaces.
    Column("reached", Text, nullable=False, server_default=""),
)

# An entry outlives its home and its subject, so only its accounts have foreign keys.
audit_entries = Table(
    "audit_entries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("actor_kind", Text, nullable=False),
    Column("user_id", Text, ForeignKey("users.id", ondelete="SET NULL")),
    Column("app_id", Text),
    Column("staff_email", Text),  # Set when the staff account that acted is erased.
    Column("action", Text, nullable=False),
    Column("phrase", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("property_id", Text, key="home_id"),
    Column("property_name", Text, key="home_name"),
    Column("subject_id", Text, index=True),
    Column("subject_name", Text, index=True),
    Column("subject_user_id", Text, ForeignKey("users.id", ondelete="SET NULL"), index=True),
    Column("lock", Boolean, nullable=False),
    Column("result", Text, nullable=False, index=True),
    Column("reason", Text),
    Column("run_id", Text),
    Column("locks", Text),  # A JSON list of each lock's result.
    Column("request_digest", Text, index=True),
    Index(None, "at", "id"),
    Index(None, "home_id", "at", "id"),
    Index(None, "user_id", "at", "id"),
)

# Who owned each deleted home, so that erasing them also erases its audit entries.
past_owners = Table(
    "past_owners",
    metadata,
    Column("property_id", Text, primary_key=True, key="home_id"),
    _part_of("user_id", "users", key=True, index=True),
    Column("deleted_at", Instant, nullable=False, index=True),
)

idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("request_digest", Text, nullable=False),
    Column("created_at", Instant, nullable=False, index=True),
    Column("cut_short", Boolean, nullable=False, server_default="0"),
    # The first answer, sealed. Null until there is one, and empty once it has been erased.
    Column("answer", Text),
    # Who asked, and the home and the resource in the answer, so that erasing them finds this row.
    Column("user_id", Text, index=True),
    Column("property_id", Text, index=True, key="home_id"),
    Column("subject_id", Text, index=True),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("kinds", Text, nullable=False),  # Separated by spaces.
    Column("enabled", Boolean, nullable=False),
    Column("sealed_secret", Text, nullable=False),
    Column("sealed_old_secret", Text),
    Column("old_secret_ends_at", Instant),
    Column("created_at", Instant, nullable=False),
    Column("failures", Integer, nullable=False),  # Since the last success.
    Column("last_error", Text),
    Column("paused_until", Instant, nullable=False),
)

webhook_deliveries = Table(
    "webhook_deliveries",
    metadata,
    _part_of("webhook_id", "webhooks", key=True),
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("id", Text, nullable=False),
    # The home's id, or the device's id for a device that is in no home.
    Column("queue", Text, nullable=False),
    Column("at", Instant, nullable=False),
    Column("body", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("due_at", Instant),
    Column("attempts", Integer, nullable=False),
    Column("last_attempt_at", Instant),
    Column("last_error", Text),
    # When a pending delivery is given up, or a finished one is deleted.
    Column("expires_at", Instant, nullable=False, index=True),
    Index("ix_webhook_deliveries_by_id", "webhook_id", "id", unique=True),
    Index("ix_webhook_deliveries_by_queue", "queue", "webhook_id", "stage", "number"),
    Index("ix_webhook_deliveries_by_stage", "webhook_id", "stage", "number"),
    Index("ix_webhook_deliveries_by_due_time", "webhook_id", "due_at"),
)

# One row: the last event that the webhooks stored anything for, and the last delivery's number.
webhook_position = Table(
    "webhook_position",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("sequence", BigInteger, nullable=False),
    Column("stored_at", Double, nullable=False),
    Column("number", BigInteger, nullable=False),
)

# Whether a device was online or offline when the platform last stopped hearing it.
webhook_last_statuses = Table(
    "webhook_last_statuses",
    metadata,
    Column("device_id", Text, primary_key=True),
    Column("property_id", Text, nullable=False, index=True, key="home_id"),
    Column("status", Integer, nullable=False),
)
