"""Count and search the fleet."""

import sqlalchemy as sa
from alembic import op

from hearthbeat_chassis.schema import execute_at_length

revision = "0005"
down_revision = "0004"

TRAITS = ("model", "batch_id", "firmware")
STATUSES = ("online", "offline", "not_heard_from")
WATCHED = "folded_name, folded_serial, model, batch_id, firmware, swept_status"
TERMS = """
CREATE FUNCTION fleet_terms(words text, model text, batch_id text, firmware text, status text)
RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT array_to_tsvector(
        ARRAY(SELECT substr(words, place, 3) FROM generate_series(1, length(words)) AS place)
        || ARRAY(
            SELECT 'ZEROS=' || run FROM generate_series(4, 12) AS run
            WHERE strpos(words, repeat('0', run)) > 0
        )
        || ARRAY[
            'MODEL=' || model, 'BATCH_ID=' || batch_id, 'FIRMWARE=' || firmware, 'STATUS=' || status
        ]
    )
$$"""
# Every search reads all of the pending list, but the shorter that is, the more a change costs.
INDEX = """
CREATE INDEX ix_fleet_terms ON fleet
USING gin (fleet_terms(search_text, model, batch_id, firmware, status))
WITH (gin_pending_list_limit = 2048)"""


def upgrade() -> None:
    op.drop_index("ix_devices_id_property_id_folded_name", "devices")
    op.drop_index("ix_devices_swept_status_id", "devices")
    op.create_table(
        "fleet",
        *_columns(sa.Text(), "id", *TRAITS, "status", "search_text"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_fleet")),
    )
    op.create_table(
        "fleet_counts",
        *_columns(sa.Text(), *TRAITS),
        *_columns(sa.Integer(), *STATUSES),
        sa.PrimaryKeyConstraint(*TRAITS, name=op.f("pk_fleet_counts")),
    )
    op.create_table(
        "fleet_count_changes",
        *_columns(sa.BigInteger().with_variant(sa.Integer(), "sqlite"), "id"),
        *_columns(sa.Text(), *TRAITS),
        *_columns(sa.Integer(), *STATUSES),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_fleet_count_changes")),
    )

    # In the order of their ids, in which pages are read.
    execute_at_length(f"INSERT INTO fleet SELECT {_listing('devices')} FROM devices ORDER BY id")
    counts = ", ".join(f"count(*) FILTER (WHERE status = '{each}')" for each in STATUSES)
    execute_at_length(
        f"INSERT INTO fleet_counts SELECT {', '.join(TRAITS)}, {counts} FROM fleet GROUP BY 1, 2, 3"
    )

    add = f"INSERT INTO fleet VALUES ({_listing('NEW')}); {_count('NEW', 1)}"
    remove = f"DELETE FROM fleet WHERE id = OLD.id; {_count('OLD', -1)}"
    _trigger("add_to_fleet", "INSERT", add)
    _trigger("change_in_fleet", f"UPDATE OF {WATCHED}", f"{remove} {add}")
    _trigger("remove_from_fleet", "DELETE", remove)

    if op.get_bind().dialect.name == "postgresql":
        for statement in (TERMS, INDEX, "ANALYZE fleet, fleet_counts"):
            execute_at_length(statement)


def _columns(kind, *names):
    return [sa.Column(name, kind, nullable=False) for name in names]


def _traits(device: str) -> str:
    return ", ".join(f"coalesce({device}.{trait}, '')" for trait in TRAITS)


def _listing(device: str) -> str:
    text = f"{device}.folded_name || coalesce('\n' || {device}.folded_serial, '')"
    return f"{device}.id, {_traits(device)}, {device}.swept_status, {text}"


def _count(device: str, change: int) -> str:
    changes = ", ".join(
        f"CASE {device}.swept_status WHEN '{each}' THEN {change} ELSE 0 END" for each in STATUSES
    )
    columns = ", ".join((*TRAITS, *STATUSES))
    return f"INSERT INTO fleet_count_changes ({columns}) VALUES ({_traits(device)}, {changes});"


def _trigger(name: str, event: str, statements: str) -> None:
    head = f"CREATE TRIGGER {name} AFTER {event} ON devices FOR EACH ROW"
    if op.get_bind().dialect.name == "sqlite":
        op.execute(f"{head} BEGIN {statements} END")
        return
    body = f"BEGIN {statements} RETURN NULL; END"
    op.execute(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ {body} $$")
    op.execute(f"{head} EXECUTE FUNCTION {name}()")
