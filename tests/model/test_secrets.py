"""What is masked in a routine, and when a mask gives its secret back."""

import json

import pytest

from hearthbeat_model.routine import Routine
from hearthbeat_model.secrets import MASK, UnknownMask, masked, restored

KEY = b"one home's key"


def routine(*steps):
    return Routine.model_validate({"name": "Out", "do": steps})


def http(url="https://example.com/", **fields):
    return {"kind": "http", "url": url, **fields}


def call(action="notify.phone", **data):
    return {"kind": "call", "action": action, "data": data}


def publish(payload, topic="shed/do"):
    return {"kind": "publish", "topic": topic, "payload": payload}


def t(source):
    return {"template": source}


def read_back(*steps, key=KEY):
    return masked(routine(*steps), key)["do"]


def edited(step, old, new):
    assert old in json.dumps(step)
    return json.loads(json.dumps(step).replace(old, new))


# What stands between « and » is to be masked, and nothing else.
@pytest.mark.parametrize(
    "step",
    [
        http("http://«anna:pa%20ss»@192.168.1.9:8080/relay/0?turn=on&timer=30&auth=«x»&u=«anna»"),
        http("https://example.com/api/v1/sendMessage.json?«abcdef»#«ghijkl»"),
        http("http://ha.local:8123/api/webhook/«open-the-gate»"),
        http("http://ha.local:8123/api/services/light/turn_on"),
        http("https://hooks.slack.com/«services»/«T0123»/«B0456»/«abcdEFGH»"),
        http("https://discord.com/api/webhooks/«123456789012345678»/«x-Y_z»"),
        http("https://maker.ifttt.com/trigger/door/with/key/«plainword»"),
        http("https://ntfy.sh/«our-house»"),
        http("https://hc-ping.com/«5bf66975-d4c7-4bf5-bcc8-b8d8a82ea278»/start"),
        http(t("https://api.telegram.org/«bot12:AAf3»/send?chat_id=«98765»&text=Hi {{ a }}")),
        http(t("https://example.com/{{ a }}/x?k=«abc»{{ b | d('«def»') }}&t={{ c | round(1) }}")),
        http(headers={"Authorization": "Bearer «abc»", "X-Own": "«1»", "Accept": "text/plain"}),
        http(headers={"X-Own": t("«abc-»{{ '«def»' if a else «12345» }}"), "X-At": t("{{ a.b }}")}),
        http(query={"appid": "«abc»", "pin": "«12»", "level": "12", "message": "Door open"}),
        http(body={"apiKey": "«a»", "auth": {"name": "«b»", "on": True}, "monkey": "c", "n": 5}),
        http(body='{"access_token": "«a\\"b»", "keep": "c", "code": «1234», "auth": «{"u": "v"}»}'),
        http(body="user=anna&password=«a%20b»&go=1"),
        http(body="<login><password>«abc»</password></login>"),
        http(body=t('{"t": {{ a }}, "in": {"u": {{ b }}}, "token": "«abc»", "key": "{{ c }}"}')),
        http(body=t("{% set pin = «1234» %}{{ {'token': '«abc»', 'say': 'hello'} | tojson }}")),
        call(message="See https://cam.local/still.jpg?token=«abc» now", entity_id="light.hall"),
        call(user="«uQiRzpo4DXghDmr9QzzfQu27cmVRsG»", device_id="0123456789abcdef0123456789abcdef"),
        call(data={"list": [{"user_code": "«0042»"}], "colour": "red"}),
        publish("«1234»", "garage/pin"),
        publish("ON"),
    ],
    ids=lambda step: json.dumps(step)[15:70],
)  # fmt: skip
def test_secrets_are_masked_the_rest_stays_readable_and_the_masks_give_them_back(step):
    marked = json.dumps(step, ensure_ascii=False)
    plain = json.loads(marked.replace("«", "").replace("»", ""))
    [shown] = read_back(plain)
    parts = marked.replace("»", "«").split("«")
    assert MASK.sub("*", json.dumps(shown)) == "*".join(parts[::2])
    assert restored(routine(shown), [routine(plain)], KEY) == routine(plain)


def test_a_number_comes_back_as_a_number():
    [shown] = read_back(step := call(code=1234))
    assert MASK.fullmatch(shown["data"]["code"])
    assert restored(routine(shown), [routine(step)], KEY).do[0].data == {"code": 1234}


def test_masks_follow_their_steps_into_branches_and_other_routines():
    def moved(one, other):
        branch = {"kind": "if", "only": [{"kind": "sun", "is": "up"}], "then": [other]}
        elsewhere = edited(one, "example.com/", "EXAMPLE.com:443/other")
        return [{"kind": "parallel", "branches": [{"do": [branch]}, {"do": [elsewhere, other]}]}]

    steps = [http(headers={"X-Key": secret}) for secret in ("one", "two")]
    shown = moved(*read_back(*steps))
    saved = [routine(step) for step in steps]
    assert restored(routine(*shown), saved, KEY) == routine(*moved(*steps))
    assert read_back(*moved(*steps)) == shown


@pytest.mark.parametrize(
    ("step", "old", "new", "field"),
    [
        (http(headers={"X-Key": "s3"}), "example.com", "example.org", "headers.X-Key"),
        (http(headers={"X-Key": "s3"}), "example.com", "example.com:8443", "headers.X-Key"),
        (http(headers={"X-Key": "s3"}), "https", "http", "headers.X-Key"),
        (http(headers={"X-Key": "s3"}), "X-Key", "Title", "headers.Title"),
        (http("https://a:s3@example.com/"), "example.com", "example.org", "url"),
        (http("https://a:s3@example.com/"), "@example.com/", "@example.com@example.org/", "url"),
        (publish({"pin": "s3"}), "shed/do", "shed/other", "payload.pin"),
        (call(code="s3"), "notify.phone", "notify.other", "data.code"),
        (call(code="s3"), '"code"', '"message"', "data.message"),
        (call("mqtt.publish", topic="a/b", payload="pin=s3"), "a/b", "a/c", "data.payload"),
        (call(codes=["s3"]), "<secret:", "<secret:0", "data.codes[0]"),
        (call(code="s3"), ">", "", "data.code"),
    ],
)
def test_a_mask_that_was_moved_or_damaged_is_refused_at_its_place(step, old, new, field):
    [shown] = read_back(step)
    with pytest.raises(UnknownMask, match="Type the secret itself") as error:
        restored(routine(edited(shown, old, new)), [routine(step)], KEY)
    assert error.value.field == f"do[0].{field}" and "s3" not in str(error.value)


def test_a_copy_of_a_mask_cannot_show_its_secret_beside_the_real_one():
    [shown] = read_back(step := call(code="s3"))
    copied = call(code=shown["data"]["code"], message=shown["data"]["code"])
    with pytest.raises(UnknownMask):
        restored(routine(copied), [routine(step)], KEY)


def test_a_mask_changes_with_its_secret_and_means_nothing_in_another_home():
    step = call(code="1234")
    assert read_back(step) == read_back(step) != read_back(call(code="1235"))
    with pytest.raises(UnknownMask, match="no secret of this home"):
        restored(routine(*read_back(step, key=b"another")), [routine(step)], KEY)


def test_a_step_that_could_not_be_sent_back_once_masked_is_refused():
    with pytest.raises(UnknownMask, match=r"do\[0\].data must be at most .* masked"):
        restored(routine(call(codes=[1] * 500)), [], KEY)
