"""Which homes match a search of the fleet, on both databases."""

from datetime import UTC, datetime

from hearthbeat_chassis import text_search
from hearthbeat_gateway.documents import NewProperty
from hearthbeat_gateway.store import home_search, homes
from hearthbeat_gateway.tables import users

OWNERS = {
    "Château Vert": "ann@example.org",
    "Flat 10": "joann@example.org",
    "Flat 11": "joann@example.org",
    "Flat 12": "bo_b@example.net",
    "Flat 1": "boxb@example.net",
}


async def test_homes_are_found_by_name_and_by_customer_and_a_cut_is_told(database, monkeypatch):
    monkeypatch.setattr(text_search, "ROWS_IN_ORDER", 1)  # So that PostgreSQL uses its index.
    accounts = [{"id": each, "email": each, "staff": False} for each in set(OWNERS.values())]
    async with database.write() as connection:
        await connection.execute(users.insert(), accounts)
    names = {}
    for name, owner in OWNERS.items():
        new = NewProperty(name=name, time_zone="Europe/Paris", latitude=1, longitude=1)
        names[(await homes.create(database, new, owner, datetime.now(UTC))).id] = name

    async def found(text):
        found = await home_search.matching(database, text)
        return {names[each] for each in found.ids}, found.some_left_out

    assert await found("TEAU  v") == await found("Ann@Example.org") == ({"Château Vert"}, False)
    assert await found("ann@") == ({"Château Vert", "Flat 10", "Flat 11"}, False)
    assert await found("o_") == await found("12") == ({"Flat 12"}, False)
    assert await found("") == await found("%") == await found("'") == (set(), False)

    monkeypatch.setattr(home_search, "MOST_MATCHES", 1)
    some, cut = await found("flat 1")
    assert ("Flat 1" in some, len(some) <= 2, cut) == (True, True, True)
    assert (await found("example.net"))[1]
    monkeypatch.setattr(home_search, "MOST_HOMES_OF_CUSTOMERS", 1)
    assert (await found("joann@example.org"))[1]
