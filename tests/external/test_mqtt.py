"""`publish` steps and `mqtt` triggers, on Mosquitto."""

import asyncio
from datetime import timedelta
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthbeat_hub import host_info
from hearthbeat_hub.discovery.link import links as discovery_links
from hearthbeat_hub.external import trigger_subscriber
from hearthbeat_hub.external.topic_filters import without_overlap
from hearthbeat_hub.outward import MessageReceived
from hearthbeat_hub.zigbee.link import links as zigbee_links
from hearthbeat_model.outward_values import LARGEST_HEARD, topic_matches
from hearthbeat_mqtt import client as mqtt
from tests.discovery import announced, tasmota
from tests.discovery.rig import Home
from tests.discovery.shelly import Shelly
from tests.external.rig import reaching, soon
from tests.support import servers
from tests.support.processes import child, free_port

CONNACK, OLD_CONNACK, NOT_THIS_VERSION = b" \x03\0\0\0", b" \x02\0\0", b" \x02\0\x01"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """It sends a copy for each subscription that a message matches, and keeps a topic closed."""
    folder, port = tmp_path_factory.mktemp("broker"), free_port()
    (folder / "acl").write_text("topic deny closed/#\ntopic readwrite #\n")
    (folder / "conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nallow_duplicate_messages true\n"
        f"acl_file {folder}/acl\nset_tcp_nodelay true\nlog_dest none\nuser root\n"
    )
    with child([servers.program("mosquitto"), "-c", folder / "conf"], port, **servers.QUIET):
        yield f"mqtt://127.0.0.1:{port}"


def zigbee(url):
    return zigbee_links([f"{url}/z2m"], "hub1")[0]


def unconnected(server):
    """A route that names a scripted broker, and leaves its answers to the routines."""
    link = zigbee(f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    link.run = lambda _: asyncio.sleep(0)
    return link


async def listening(rig, *topics):
    """Returns once the broker has the subscriptions, and has sent what it retains for them."""
    rig.listen([*topics, marker := f"ready/{len(rig.tasks)}"])

    async def marked():
        await rig.publish(marker)
        return any(it.topic == marker for it in rig.of(MessageReceived))

    await soon(marked)


async def heard(rig, *messages):
    """With the last message as the sign that no other is still to come."""
    rig.told.clear()
    for topic, payload in messages:
        assert await rig.publish(topic, payload) == "accepted"
    await soon(lambda: any(it.topic == messages[-1][0] for it in rig.of(MessageReceived)))
    return [
        (it.topic, it.payload)
        for it in rig.of(MessageReceived)
        if not it.topic.startswith("ready/")
    ]


async def test_only_the_brokers_word_makes_a_message_accepted(url):
    async with reaching(zigbee(url)) as rig:
        assert await rig.publish("sign/hall") == "accepted"
        assert await rig.publish("closed/a", "s3cret") == "failed publish_refused Not authorized"
        assert await rig.publish("sign/hall", "\ud800") == "failed invalid_value"


async def test_a_message_is_heard_once_and_a_retained_one_never(url):
    async with reaching(zigbee(url)) as rig:
        assert await rig.publish("a/old/c", "kept", retain=True) == "accepted"
        await listening(rig, "a/+/c", "a/b/+", "a/b/c", "end")
        assert "a/old/c" not in [it.topic for it in rig.of(MessageReceived)]
        sent = [("a/b/c", {"t": "21 °C"}), ("a/x/y", ""), ("a/b/d", "x" * (LARGEST_HEARD + 1))]
        assert await heard(rig, *sent, ("end", 1)) == [("a/b/c", '{"t":"21 °C"}'), ("end", "1")]
        await listening(rig, "a/x/y", "end")
        assert await heard(rig, *sent, ("end", 2)) == [("a/x/y", ""), ("end", "2")]

        kept = []
        late = mqtt.Client(
            mqtt.Broker.parse(url),
            client_id="late",
            subscriptions=["a/#"],
            on_message=lambda *message: kept.append(message),
        )
        rig.spawn(late.run())
        assert await soon(lambda: kept) == [("a/old/c", b"kept", True)]


async def test_a_trigger_on_a_routes_topic_does_not_disturb_the_route(url):
    link, to_route = zigbee(url), []
    link.route.receive = lambda topic, *_: to_route.append(topic) or []
    other = mqtt.Client(link.broker, client_id="other", subscriptions=(), on_message=print)
    async with reaching(link) as rig:
        rig.spawn(other.run())
        await listening(rig, "z2m/remote/action")
        await soon(lambda: link.connected and other.connected)
        other.publish("z2m/remote/action", b"\xffsingle")
        await soon(lambda: MessageReceived("z2m/remote/action", "\ufffdsingle") in rig.told)
        rig.listen()
        other.publish("z2m/remote/action", "double")
        other.publish("z2m/end", "")
        await soon(lambda: "z2m/end" in to_route)
    assert to_route.count("z2m/remote/action") == 2
    assert "double" not in [it.payload for it in rig.of(MessageReceived)]


async def test_a_message_after_a_stall_has_no_known_age(url, monkeypatch):
    async with reaching(zigbee(url)) as rig:
        await listening(rig, "bell")
        uptime = host_info.uptime
        for stall in (0, 60):
            monkeypatch.setattr(host_info, "uptime", lambda stall=stall: uptime() + stall)
            await heard(rig, ("bell", ""))
            assert (rig.of(MessageReceived)[-1].max_age >= 60) == bool(stall)


async def test_an_outage_queues_nothing_and_the_subscriptions_return(tmp_path, monkeypatch):
    monkeypatch.setattr(mqtt, "SHORTEST_RETRY", timedelta(milliseconds=10))
    port = free_port()
    async with reaching(zigbee(f"mqtt://127.0.0.1:{port}")) as rig:
        with servers.mosquitto(tmp_path, port):
            await listening(rig, "bell")
        assert await rig.publish("bell", "lost") == "failed broker_unreachable"
        rig.told.clear()
        with servers.mosquitto(tmp_path, port):

            async def rings():
                await rig.publish("bell", "back")
                return rig.of(MessageReceived)

            assert {it.payload for it in await soon(rings)} == {"back"}


@pytest.mark.parametrize(
    ("answers", "ended", "published"),
    [
        ([[NOT_THIS_VERSION], [OLD_CONNACK, b"@\x02\0\x01"]], "accepted", 1),
        ([[b""], [OLD_CONNACK, b"@\x02\0\x01"]], "accepted", 1),
        ([[CONNACK, b""]], "unconfirmed no_reply", 1),
        ([[b" \x03\0\x87\0"]], "failed publish_refused Not authorized", 0),
        ([[b""], [b""]], "failed broker_unreachable", 0),
    ],
)
async def test_a_message_leaves_at_most_once_on_any_broker(answers, ended, published):
    """Each connection gets a list of answers, one for each packet, and is then hung up on."""
    packets, answers = [], list(answers)

    async def serve(reader, writer):
        for answer in answers.pop(0):
            packets.append(await reader.read(1000))
            writer.write(answer)
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    async with server, reaching(unconnected(server)) as rig:
        assert await rig.publish("sign/hall") == ended
    assert (answers, sum(b"sign/hall" in it for it in packets)) == ([], published)


async def test_a_subscription_that_the_broker_refuses_needs_attention():
    async def serve(reader, writer):
        await reader.read(1000)
        writer.write(OLD_CONNACK)
        await reader.read(1000)
        # The answers to the subscription and to the round trip behind it.
        writer.write(b"\x90\x03\0\x01\x80" + b"\xb0\x02\0\x02")
        await reader.read()
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    async with server, reaching(unconnected(server)) as rig:
        rig.listen(["closed/+"])
        assert await soon(lambda: rig.unheard) == "closed/+ (the broker does not allow it)"
        rig.listen()
        await soon(lambda: not rig.unheard)


async def test_a_broker_that_takes_only_the_routes_connection_needs_attention(url, monkeypatch):
    monkeypatch.setattr(trigger_subscriber, "SHUT_OUT_AFTER", 0.05)
    monkeypatch.setattr(trigger_subscriber, "CHECK_EVERY", 0.01)
    link = zigbee(url)
    async with reaching(link) as rig:
        await soon(lambda: link.connected)
        link.broker = mqtt.Broker("127.0.0.1", free_port())
        rig.listen(["bell"])
        assert "does not let the hub connect" in await soon(lambda: rig.unheard)


async def test_the_first_mqtt_route_has_the_broker_and_every_route_guards_its_topics(url):
    elsewhere = zigbee(f"mqtt://127.0.0.1:{free_port()}")
    async with reaching(elsewhere, *discovery_links([f"{url}/found"], "hub1")) as rig:
        assert await rig.publish("z2m-notes") == "accepted"
        for topic in ("z2m/door/set", "z2m/door", "hearthbeat/z2m/owner", "found/lock/a/config"):
            assert await rig.publish(topic) == "failed route_topic"


async def test_a_hub_without_a_broker_says_so():
    async with reaching() as rig:
        assert await rig.publish("sign/hall") == "failed no_broker"
        rig.listen(["bell"])
        assert "--mqtt" in await soon(lambda: rig.unheard)


def test_a_discovered_devices_commands_and_evidence_are_its_routes():
    shelly, device = Shelly(), {"device": {"identifiers": ["x"]}}
    door = {"cmd_t": "door/set", "stat_t": "door/+/state", "code_format": "^1$"}
    bridged = {"cmd_t": "z/lamp/set", "stat_t": "z/lamp", "avty_t": "z/bridge/state"}
    retained = announced.switch() | tasmota.announced() | shelly.online
    retained |= {
        "homeassistant/lock/door/config": door | device,
        "homeassistant/alarm_control_panel/house/config": {"~": "alarm", "cmd_t": "~/command"},
        "homeassistant/switch/lamp/config": bridged,
    }
    home = Home(retained, [shelly])
    [online] = shelly.online
    prefix = online.removesuffix("/online")
    commands = ["door/set", "alarm/command", "z/0x01/set/state", "z/bridge/request/restart"]
    commands += ["cmnd/desk/Backlog", "cmnd/tasmotas/Power", f"{prefix}/rpc", "shellies/command"]
    evidence = ["door/1/state", "stat/desk/RESULT", "tele/desk/LWT", online, "new/events/rpc"]
    assert [topic for topic in (*commands, *evidence) if not home.driver.uses(topic)] == []
    others = ["door/note", "cmnd/other/Power", "homeassistant/sensor/mine/state", "sign/hall"]
    assert [topic for topic in others if home.driver.uses(topic)] == []
    assert home.skipped == ""
    home.publish("homeassistant/alarm_control_panel/house/config", "", retain=True)
    assert not home.driver.uses("alarm/command")


FILTERS = st.builds(
    lambda levels, end: "/".join(levels) + end,
    st.lists(st.sampled_from("ab+"), min_size=1, max_size=3),
    st.sampled_from(["", "", "/#"]),
)
TOPICS = ["/".join(levels) for length in (1, 2, 3, 4) for levels in product("abc", repeat=length)]


@given(st.lists(FILTERS, max_size=5))
def test_every_wanted_topic_matches_exactly_one_subscription(filters):
    subscriptions = without_overlap(filters)
    for topic in TOPICS:
        copies = sum(topic_matches(it, topic) for it in subscriptions)
        assert any(topic_matches(it, topic) for it in filters) <= copies <= 1
