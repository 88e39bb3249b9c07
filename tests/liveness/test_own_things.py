"""Variables and people, with a hub that the test plays."""

import json

import pytest

from hearthbeat.gateway.v1.people_pb2 import MemberRemoved
from hearthbeat.ingest.v1.ingest_pb2 import HubAssigned
from hearthbeat.liveness.v1 import liveness_pb2 as pb
from hearthbeat_chassis.errors import Problem
from hearthbeat_liveness import hub_route, own_things_sync
from hearthbeat_model import own_things
from hearthbeat_model.own_things import VALUE
from hearthbeat_model.thing_messages import Held, Hold, ThingInfo
from hearthbeat_streams.hub_batch import FromHub
from tests.liveness.peers import HOME, lamp

FLAG = {"type": "boolean", "initial": False}
TRACKER = ThingInfo(address="ha:anna", name="Anna", capabilities=["person"])


class Holder:
    """The hubs' side: it notes each `hold`, and takes them when the test says."""

    def __init__(self, played):
        self.played, self.sent, self.things = played, [], {}

    async def send(self, hub_id, channel, *messages):
        self.sent += [(hub_id, it) for it in messages if isinstance(it, Hold)]

    async def answers(self):
        while self.sent:
            hub_id, hold = self.sent.pop(0)
            self.things |= {thing.address: thing for thing in hold.things}
            self.things = {a: it for a, it in self.things.items() if a not in hold.drop}
            held = Held(stamps={address: it.stamp for address, it in self.things.items()})
            now = self.played.clock.advance(milliseconds=1)
            await hub_route.receive(self.played.store, [FromHub(hub_id, now, held)])

    async def repeats(self, seconds):
        """How often it is asked again after so long. None of those arrive."""
        self.sent.clear()
        self.played.clock.advance(seconds=seconds)
        await own_things_sync.repeat_due(self.played.store)
        return len(self.sent)

    async def lists(self, *things, features=("variables",)):
        listed = [thing.model_dump(mode="json") for thing in things]
        await self.played.hub_says("inventory", part=0, parts=1, things=listed, features=features)

    async def variable(self, definition=FLAG):
        made = await self.played.call("CreateVariable", name="Guests", variable_json=definition)
        return made.endpoint

    async def person(self, name="Anna", **changes):
        return (await self.played.call("CreatePerson", name=name, changes=changes)).endpoint

    async def phone(self, place, phone_hash="abc"):
        await self.played.call("ReportSighting", phone_hash=phone_hash, sighting={"place": place})

    async def reason(self, thing):
        return (await self.played.thing(thing.address)).reason


@pytest.fixture
def hub(played, monkeypatch):
    holder = Holder(played)
    monkeypatch.setattr(played.store.bus, "send", holder.send)
    return holder


async def refusal(call):
    with pytest.raises(Problem) as raised:
        await call
    return raised.value.field or raised.value.reason


async def test_a_variable_is_offered_until_the_hub_has_it_and_then_stays_online(played, hub):
    await played.hub_says("health")
    assert hub.sent == []
    made = await hub.variable({"type": "text", "initial": ""})
    assert (made.reason, json.loads(made.state_json)) == ("not_on_hub", {VALUE: ""})
    assert await hub.repeats(3) == 1
    await hub.answers()
    await played.reports(made.address, {VALUE: "x" * 255})
    await hub.lists(lamp("0x1"), lamp(made.address))
    await played.route_is_down("zigbee2mqtt_offline")
    await hub.answers()
    assert await hub.repeats(7200) == 0
    await played.passes(5)
    thing = await played.thing(made.address)
    assert (thing.reason, thing.fields) == ("held_by_hub", [VALUE])
    assert await played.state(made.address) == {VALUE: "x" * 255}

    await played.hub_is("offline")
    played.clock.advance(seconds=61)
    assert await hub.reason(made) == "route_down"

    await played.call("DeleteEndpoint", id=made.id)
    assert await hub.repeats(3) == 1
    await hub.answers()
    assert (hub.things, await hub.repeats(3600)) == ({}, 0)


async def test_another_hub_or_one_that_lost_its_disk_gets_the_last_value(played, hub):
    await played.announce(HubAssigned(property_id=HOME, revision=2))
    made = await hub.variable()
    assert await hub.repeats(60) == 0
    await played.announce(HubAssigned(property_id=HOME, device_id="hub_one", revision=3))
    await hub.answers()
    first = hub.things[made.address]
    await played.reports(made.address, {VALUE: True})

    hub.things = {"variable:stranger": first}
    await played.hub_says("health")
    await hub.answers()
    assert hub.things == {made.address: first.model_copy(update={"value": True})}

    await played.announce(HubAssigned(property_id=HOME, device_id="hub_two", revision=4))
    [(to, hold)] = hub.sent
    assert (to, hold.things[0].value, await hub.reason(made)) == ("hub_two", True, "not_on_hub")
    assert hold.things[0].tenure > first.tenure


async def test_a_released_hub_is_sent_none_and_the_household_is_told_why(played, hub):
    made = await hub.variable()
    await hub.lists(features=["fades"])
    assert (await hub.reason(made), await hub.repeats(3600)) == ("hub_too_old", 0)
    assert (await played.command(made.address, {VALUE: True})).reason == "hub_too_old"
    assert {await refusal(hub.variable()), await refusal(hub.person())} == {"hub_too_old"}
    await hub.lists()
    await hub.answers()
    assert await hub.reason(made) == "held_by_hub"


async def test_a_variables_limits_change_only_if_its_value_fits(played, hub, monkeypatch):
    made = await hub.variable({"type": "choice", "choices": ["Day", "Night"], "initial": "day"})
    await hub.answers()
    await played.reports(made.address, {VALUE: "Night"})

    def patch(**parts):
        return played.call("UpdateVariable", id=made.id, patch_json=parts)

    assert await refusal(patch(choices=["Day"])) == "invalid_field"
    assert await refusal(patch(min=1)) == "min"
    changed = (await patch(choices=["Night", "Away"])).endpoint
    await hub.answers()
    assert json.loads(changed.variable_json)["initial"] == "Night"
    assert hub.things[made.address].limit.choices == ("Night", "Away")
    assert await refusal(played.command(made.address, {VALUE: "Day"})) == f"set.{VALUE}"
    everywhere = played.call("CommandGroup", property_id=HOME, set_json={VALUE: "Away"})
    assert await refusal(everywhere) == f"set.{VALUE}"
    monkeypatch.setattr(own_things, "MOST_VARIABLES", 1)
    assert await refusal(hub.variable()) == "too_many_endpoints"


async def test_a_phones_report_shows_at_once_and_reaches_the_hub_with_its_time(played, hub):
    anna = await hub.person(phone_hash="abc", user_id="user_anna")
    await hub.answers()
    assert await hub.reason(anna) == "no_state_yet"
    arrived = played.clock.now
    await hub.phone("home")
    await hub.repeats(3600)
    await hub.phone("home")
    await played.reports(anna.address, {"person.home": False})
    assert await played.state(anna.address) == {"person.home": True, "person.place": "home"}
    await hub.answers()
    assert hub.things[anna.address].whereabouts.home_since == arrived
    assert (await played.refresh())[anna.address].check.reason == "reports_by_itself"

    assert await refusal(hub.person("Twin", user_id="user_anna")) == "userId"
    await played.announce(MemberRemoved(property_id=HOME, user_id="user_anna"))
    assert (await played.thing(anna.address)).person == pb.Person()
    assert await refusal(hub.phone("away")) == "not_found"


async def test_a_restored_platform_does_not_move_a_person_back(played, hub):
    anna = await hub.person(phone_hash="abc")
    await hub.phone("away")
    await hub.answers()
    known = hub.things[anna.address]
    hub.things[anna.address] = known.model_copy(update={"stamp": known.stamp + 10**6})
    await played.hub_says("health")
    await hub.answers()
    assert (hub.things[anna.address].whereabouts, await hub.repeats(60)) == (None, 0)


async def test_a_person_has_one_source_and_a_source_one_person(played, hub):
    spare = TRACKER.model_copy(update={"address": "ha:anna_2"})
    await hub.lists(TRACKER, spare, lamp("0x1"))
    ids = {address: thing.id for address, thing in (await played.things()).items()}
    anna = await hub.person(phone_hash="abc")
    await hub.phone("home")
    await played.call("UpdatePerson", id=anna.id, changes={"follows": ids["ha:anna"]})
    await hub.answers()
    assert (hub.things[anna.address].follows, await played.state(anna.address)) == ("ha:anna", {})
    assert await refusal(hub.phone("home")) == "not_found"
    await played.reports(anna.address, {"person.home": False})
    assert await played.state(anna.address) == {"person.home": False}
    for taken in (ids["ha:anna"], ids["0x1"], anna.id, "thing_none"):
        assert await refusal(hub.person("Ben", follows=taken)) == "follows"

    await played.call("ReplaceEndpoint", id=ids["ha:anna"], with_id=ids["ha:anna_2"])
    await hub.answers()
    assert hub.things[anna.address].follows == "ha:anna_2"
