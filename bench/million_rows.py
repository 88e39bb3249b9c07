"""A million devices, homes and accounts, written by SQL into an older schema and then migrated."""

import time

import asyncpg
from alembic import command

from hearthbeat_chassis import schema
from hearthbeat_chassis.database import Database

BATCH_SIZE = 1000
MONTH = 30 * 86_400
_BEFORE_THE_FLEET = {"ingest": "0004", "gateway": "0003"}


def _id(prefix: str, number: str) -> str:
    return f"'{prefix}_' || left(md5('{prefix}' || ({number})), 12)"


def _one_of(words: str, number: str) -> str:
    return f"('{{{words}}}'::text[])[1 + ({number}) % {words.count(',') + 1}]"


# Six in ten are plugs, and only one plug in 20,000 has never been heard. Firmware 2.4.1 is the bad
# release. One device in 500 states a version that no other has.
_DEVICES = f"""
INSERT INTO devices (
    id, property_id, name, folded_name, kind, grace_seconds, created_at, password_hash,
    access_revision, last_seen, said_online, said_offline, session_start, closed_start, closed_at,
    listed_at, asked_at, timed_out_at, swept_status, swept_since, sweep_at, telemetry, serial,
    folded_serial, model, batch_id, claim_code_hash, firmware
)
SELECT {_id("dev", "n")}, CASE WHEN n % 10 > 0 THEN {_id("prp", "n")} ELSE '' END, name,
    lower(name), 'generic', {MONTH}, now, md5(n::text) || md5(serial), 1,
    CASE status WHEN 'online' THEN now WHEN 'offline' THEN now - 2 * {MONTH} ELSE 0 END,
    0, 0, 0, 0, 0, 0, 0, 0, status, now, CASE status WHEN 'online' THEN now + {MONTH} END,
    '{{"rssi":-60,"uptime_s":5400,"heap_free":90000,"firmware":"' || firmware || '"}}',
    serial, lower(serial), model, 'bat_' || batch, md5(serial) || md5(n::text), firmware
FROM generate_series(1, $1::int) AS n,
    LATERAL (SELECT n / {BATCH_SIZE} AS batch, abs(hashint4(n)::bigint) AS luck) AS a,
    LATERAL (SELECT
        extract(epoch FROM now()) AS now,
        'SN-' || lpad(n::text, 9, '0') AS serial,
        {_one_of("Plug,Plug,Plug,Plug,Plug,Plug,Lamp,Lamp,Valve,Meter", "batch")} AS model,
        CASE WHEN n % 500 = 7 THEN 'dev-' || n
            ELSE '2.' || n % 5 || '.' || n / 5 % 4 END AS firmware
    ) AS b,
    LATERAL (SELECT
        CASE WHEN n % 3 > 0 THEN model || ' ' || serial
            ELSE {_one_of("Kitchen,Hall,Garage,Office", "luck")} || ' ' || model END AS name,
        CASE WHEN luck % (CASE model WHEN 'Plug' THEN 20000 ELSE 20 END) = 0 THEN 'not_heard_from'
            WHEN luck / 20000 % 100 < (CASE firmware WHEN '2.4.1' THEN 20 ELSE 2 END) THEN 'offline'
            ELSE 'online' END AS status
    ) AS c"""
_HOMES = f"""
INSERT INTO properties (
    id, revision, name, time_zone, latitude, longitude, address, hosting, created_at, sort_key,
    search_text
)
SELECT {_id("prp", "n")}, 1, name, 'Europe/London', 51.5, -0.1, address, 'cloud', n,
    lower(tree) || ' house ' || lpad(length(n::text)::text, 3, '0') || n,
    lower(name || E'\\n' || address)
FROM generate_series(1, $1::int) AS n,
    LATERAL (SELECT {_one_of("Maple,Oak,Birch,Willow,Cedar,Elm,Rowan", "n")} AS tree) AS a,
    LATERAL (SELECT tree || ' House ' || n AS name, n % 300 || ' High Street' AS address) AS b"""
_ACCOUNTS = f"""
INSERT INTO users (id, email, password_hash, staff)
SELECT {_id("usr", "n")}, 'customer' || n || '@example.org', repeat(md5(n::text), 3), false
FROM generate_series(1, $1::int) AS n"""
_MEMBERS = f"""
INSERT INTO memberships (property_id, user_id, role)
SELECT {_id("prp", "n")}, {_id("usr", "n")}, 'owner' FROM generate_series(1, $1::int) AS n"""


async def load(server_url: str, count: int) -> dict[str, float]:
    """Fill the databases and migrate them. Give the seconds that each service's migration took."""
    ingest, gateway = f"{server_url}/ingest", f"{server_url}/gateway"
    return {
        "ingest": await _fill(ingest, "ingest", count, _DEVICES),
        "gateway": await _fill(gateway, "gateway", count, _HOMES, _ACCOUNTS, _MEMBERS),
    }


async def _fill(url: str, service: str, count: int, *statements: str) -> float:
    database, connection = Database(url), await asyncpg.connect(url)
    revision = _BEFORE_THE_FLEET[service]
    try:
        async with database.write() as migrating:
            await migrating.run_sync(
                lambda sync: command.upgrade(schema.alembic_config(service, sync), revision)
            )
        for statement in statements:
            await connection.execute(statement, count)
        await connection.execute("VACUUM ANALYZE")
        start = time.monotonic()
        await schema.migrate(database, service)
        return time.monotonic() - start
    finally:
        await connection.close()
        await database.close()
