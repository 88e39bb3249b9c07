"""Replacing a thing, on the real platform."""

from concurrent.futures import ThreadPoolExecutor

from tests.gateway.calls import refusal
from tests.gateway.world import LAMP

PLAIN = LAMP | {"fields": ["light.on"]}
PANEL = {"capabilities": ["security"]}


def write(id, **wanted):
    return {"kind": "thing", "thingId": id, "set": {"light.on": True} | wanted}


def save(world, home, *do, **fields):
    routine = {"name": "Evening", "do": do, **fields}
    return f"/routines/{world.api.call('POST', f'/properties/{home}/routines', routine)['id']}"


def replace(world, old, new, caller="owner", **more):
    body, headers = {"withId": new, **more}, world.callers[caller]
    return world.api.post(f"/endpoints/{old}/replace", json=body, headers=headers)


def test_the_new_thing_takes_name_room_routines_and_history_once_however_often_asked(world):
    api, home = world.api, world.new_home()
    ids = world.declare(home, old=LAMP, new=LAMP, third=LAMP)
    old, new, room = ids["old"], ids["new"], world.new_id("roomId", home)
    for change in ({"name": "Desk", "roomId": room, "enabled": False}, {"enabled": True}):
        api.call("PATCH", f"/endpoints/{old}", change)
    all_but = {"kind": "room", "set": {"light.on": False}, "excludeThingIds": [old, new]}
    routine, unrelated = save(world, home, write(old), all_but), save(world, home, write(new))
    past = api.read(f"/endpoints/{old}/history")["items"]

    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda _: replace(world, old, new).json(), range(3)))
    answers.append(replace(world, old, new).json())
    assert {(it["id"], it["name"], it["roomId"]) for it in answers} == {(new, "Desk", room)}
    moved = api.read(routine)
    assert moved["do"] == [write(new), all_but | {"excludeThingIds": [new]}]
    assert (moved["version"], api.read(unrelated)["version"]) == (2, 1)
    assert api.read(f"/endpoints/{new}/history")["items"][1:] == past

    world.declare(home, old=LAMP, new=LAMP, third=LAMP)
    was = api.read(f"/endpoints/{old}")
    assert (was["name"], was["status"], was["roomId"]) == ("Desk (replaced)", "disabled", None)
    assert refusal(replace(world, old, ids["third"])) == (409, "already_replaced")
    back = replace(world, new, old).json()
    assert (back["name"], back["enabled"], api.read(routine)["do"][0]) == ("Desk", True, write(old))


def test_a_thing_that_left_or_was_deleted_is_replaced_and_returns_as_a_new_one(world):
    api, home = world.api, world.new_home()
    ids = world.declare(home, left=LAMP, deleted=LAMP, a=LAMP, b=LAMP)
    routine = save(world, home, write(ids["left"]), write(ids["deleted"]))
    world.declare(home, deleted=LAMP, a=LAMP, b=LAMP)
    api.call("DELETE", f"/endpoints/{ids['deleted']}")
    for old, new in [("left", "a"), ("deleted", "b")] * 2:
        assert replace(world, ids[old], ids[new]).json()["name"] == old
    assert api.read(routine)["do"] == [write(ids["a"]), write(ids["b"])]

    world.declare(home, left=LAMP, a=LAMP, b=LAMP)
    assert api.read(f"/endpoints/{ids['left']}")["enabled"]
    later = save(world, home, write(ids["left"]))
    api.call("PATCH", f"/endpoints/{ids['a']}", {"name": "Another revision"})
    save(world, home, write(ids["a"]))
    assert api.read(later)["do"] == [write(ids["left"])]


def test_a_thing_that_can_do_less_or_is_elsewhere_is_refused_and_nothing_changes(world):
    api, home = world.api, world.new_home()
    ids = world.declare(home, old=LAMP, plain=PLAIN, panel=PANEL)
    old, elsewhere = ids["old"], world.declare(world.new_home(), lamp=LAMP)["lamp"]
    routine = save(world, home, write(old, **{"light.brightness": 40}))
    for lesser in ("plain", "panel"):
        refused = replace(world, old, ids[lesser])
        assert refusal(refused) == (409, "routines_would_break")
        assert "“Evening”" in refused.json()["detail"]
    for wrong in (old, elsewhere):
        assert refusal(replace(world, old, wrong)) == (422, "invalid_field")
    for pair in ((old, "end_none"), ("end_none", old)):
        assert refusal(replace(world, *pair)) == (404, "not_found")
    assert (api.read(routine)["version"], api.read(f"/endpoints/{old}")["name"]) == (1, "old")

    assert replace(world, old, ids["plain"], force=True).json()["name"] == "old"
    assert len(api.read(routine)["warnings"]) == 1


def test_security_consent_outlasts_only_an_owners_replacement(world):
    api, home = world.api, world.new_home()
    a, b, c = world.declare(home, a=PANEL, b=PANEL, c=PANEL).values()
    disarm = {"kind": "security", "thingId": a, "mode": "off"}
    routine = save(world, home, disarm, securityConsent=True)
    assert replace(world, a, b).is_success
    assert api.read(routine)["securityConsent"]
    assert refusal(replace(world, b, c, "installer")) == (409, "routines_would_break")
    assert replace(world, b, c, "installer", force=True).is_success
    assert api.read(routine)["notExecutableReason"] == "security_consent"
