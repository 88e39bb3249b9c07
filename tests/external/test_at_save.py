"""What the model refuses in the steps that reach out, and in the triggers that listen."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from pydantic import ValidationError

from hearthbeat_model.outward_values import host_of, topic_matches
from hearthbeat_model.routine import CallStep, EventTrigger, HttpStep, MqttTrigger, PublishStep

KINDS = {
    "call": CallStep, "publish": PublishStep, "http": HttpStep, "mqtt": MqttTrigger,
    "event": EventTrigger,
}  # fmt: skip
COMPUTED = {"template": "{{ trigger.payload }}"}


def made(kind, **fields):
    return KINDS[kind].model_validate({"kind": kind, **fields})


def refusal(kind, **fields):
    with pytest.raises(ValidationError) as raised:
        made(kind, **fields)
    [fault] = raised.value.errors()
    assert "s3cret" not in fault["msg"]
    return f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}"


@pytest.mark.parametrize(
    ("action", "data", "said"),
    [
        (" Lock.Unlock ", None, "action: must not work a lock"),
        ("alarm_control_panel.alarm_disarm", None, "action: must not work a lock"),
        ("conversation.process", {"text": "unlock"}, "action: must not be one that"),
        ("turn_on", None, "action: must be a Home Assistant action"),
        ("light.{{ what }}", None, "action: must be written out"),
        (COMPUTED, None, "action: must be written out"),
        ("homeassistant.toggle", {"entity_id": "light.a, LOCK.door"}, "data: must not aim"),
        ("nuki.lock_n_go", {"entity_id": [COMPUTED, "lock.door"]}, "data: must not aim"),
        ("scene.apply", {"entities": {"lock.door": COMPUTED}}, "data: must not aim"),
        ("scene.create", {"snapshot_entities": ["alarm_control_panel.a"]}, "data: must not aim"),
        ("zha.issue_zigbee_group_command", {"cluster_id": 257}, "data: must not aim"),
        ("zwave_js.set_value", {"command_class": " 98"}, "data: must not aim"),
        ("mqtt.publish", {"topic": "zigbee2mqtt/door/set"}, "data: has a topic that must not"),
        ("mqtt.publish", {"topic": COMPUTED}, "data: must give a topic"),
        ("mqtt.publish", {"topic": "a", "topic_template": "b"}, "data: must give a topic"),
        ("mqtt.publish", None, "data: must give a topic"),
        ("camera.snapshot", {"filename": ["{% s3cret %}"]}, "data: must hold no {{"),
        ("notify.anna", COMPUTED, "data: must have its keys written out"),
    ],
)
def test_a_call_that_would_get_round_a_guard_is_refused(action, data, said):
    assert refusal("call", action=action, **({"data": data} if data else {})).startswith(said)


def test_a_call_may_speak_of_a_lock_and_compute_its_values():
    data = {"message": "lock.door", "title": COMPUTED, "data": {"json": '{"a":{"b":1}}'}}
    step = made("call", action=" Notify.Anna\n", data=data)
    assert (step.action, step.data) == ("notify.anna", data)


@pytest.mark.parametrize(
    ("kind", "topic", "said"),
    [
        ("publish", "sign/+", "without the wildcards"),
        ("publish", "$SYS/x", "begin with $"),
        ("publish", "sign/{{ room }}", "written out"),
        ("publish", COMPUTED, "written out"),
        ("publish", "sign/\x00", "control characters"),
        ("publish", " zigbee2mqtt/door/set", "the home's things"),
        ("publish", "hearthbeat/z2m/owner", "the home's things"),
        ("publish", "homeassistant/lock/door/config", "the home's things"),
        ("publish", "tasmota/discovery/AB/config", "the home's things"),
        ("publish", "zwave/_CLIENTS/ZWAVE_GATEWAY-ui/api/writeValue/set", "the home's things"),
        ("mqtt", "a/#/b", "only as the last level"),
        ("mqtt", "a+/b", "only as a whole level"),
        ("mqtt", "+/#", "every message"),
        ("mqtt", "$share/g/a", "begin with $"),
    ],
)
def test_a_bad_topic_is_refused_with_its_cause(kind, topic, said):
    assert said in refusal(kind, topic=topic)


def test_a_trigger_may_listen_where_no_step_may_publish():
    assert made("mqtt", topic=" zigbee2mqtt/+/action\n").topic == "zigbee2mqtt/+/action"
    assert made("publish", topic="zigbee2mqtt-notes/küche").topic == "zigbee2mqtt-notes/küche"
    assert "one type of event" in refusal("event", event="*")


def test_a_null_payload_is_the_empty_message_that_it_reads_back_as():
    assert made("publish", topic="sign", payload=None) == made("publish", topic="sign")


def levels(*words):
    return st.lists(st.sampled_from(words), min_size=1, max_size=3).map("/".join).filter(bool)


@given(levels("a", "b", "", "+"), st.sampled_from(["", "/#"]), levels("a", "b", ""))
def test_a_filter_matches_what_it_does_for_paho(start, end, topic):
    assert topic_matches(start + end, topic) == topic_matches_sub(start + end, topic)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("ftp://nas/s3cret", "begin with http"),
        ("nas/s3cret", "begin with http"),
        ("http://", "host and port"),
        ("http://nas:99999/", "host and port"),
        ("http://me:s3cret/x@nas/", "percent-encoded"),
        ("http://{{ host }}/", "host and port"),
        ("http://nas/a\r\nHost: b", "one line"),
        ("http://nas/a/%2e%2E/b", ". or .."),
        ("http://169.254.7.7/s3cret", "link-local"),
        ("http://[fe80::7]/", "link-local"),
        ("http://[::ffff:169.254.7.7]/", "link-local"),
        ("https://ha/api/services/LOCK/%75nlock", "lock or an alarm"),
        ({"template": "{{ trigger.payload }}"}, "before any template"),
        ({"template": "http://nas{{ trigger.payload }}/"}, "before any template"),
        ({"template": "http://nas:{{ port }}/"}, "before any template"),
        ({"template": "http://nas{# / #}.example/"}, "before any template"),
        ({"template": "http://169.254.7.7/{{ x }}"}, "link-local"),
        ({"template": "http://ha/api/services/lock/{{ x }}"}, "lock or an alarm"),
    ],
)
def test_a_bad_address_is_refused_without_being_quoted(url, said):
    assert said in refusal("http", url=url)


@pytest.mark.parametrize(
    ("url", "host"),
    [
        (" HTTPS://me:s3cret@NAS.example:443/s3cret?key=s3cret\n", "nas.example"),
        ("http://[::1]:1880", "[::1]:1880"),
        ("http://küche.example/ä b", "xn--kche-0ra.example"),
        ({"template": "https://ntfy.example/.{{ a }}/{% if b %}c{% endif %}"}, "ntfy.example"),
        ({"template": "http://nas:81?q={{ a }}"}, "nas:81"),
    ],
)
def test_only_the_host_of_an_address_is_shown(url, host):
    made("http", url=url)
    assert host_of(url if isinstance(url, str) else url["template"]) == host


@pytest.mark.parametrize(
    ("headers", "said"),
    [
        ({"HOST": "other"}, "only the hub may set"),
        ({"Transfer-Encoding": "chunked"}, "only the hub may set"),
        ({"X Key": "s3cret"}, "a header's name"),
        ({"Key": "s3cret\r\nHost: b"}, "Key as one line"),
        ({"Key": "s3cret", "key": "s3cret"}, "Key only once"),
    ],
)
def test_a_header_cannot_steer_the_request(headers, said):
    assert said in refusal("http", url="http://nas/", headers=headers)
