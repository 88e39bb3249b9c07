"""What `make compare` counts as the same, and what it must not."""

import pytest

from tests.compare.effects import Effect, first_difference

ON, OFF = {"state": "on"}, {"state": "off"}
NOTICE = {"text": "Hi", "title": None, "recipients": ["anna"], "tag": None}


def calls(*effects):
    """One run's, each by a call of its own."""
    return [Effect(*it, call=number, strand=("run",)) for number, it in enumerate(effects)]


def differ(theirs, ours, **allowance):
    return first_difference(theirs, ours, until=100, **allowance) is not None


@pytest.mark.parametrize(
    "ours",
    [
        [(1, "light.a", ON)],
        [(1, "light.b", OFF), (1, "light.a", ON)],
        [(1, "light.a", ON), (1, "light.b", ON)],
        [(1, "light.a", ON | {"brightness": 3}), (1, "light.b", OFF)],
        [(1, "light.a", ON), (2.5, "light.b", OFF)],
        [(1, "light.a", ON), (1, "light.b", OFF), (1, "light.b", OFF, True)],
    ],
    ids=["lost", "order", "value", "more values", "late", "twice"],
)
def test_actions_their_values_their_order_and_their_times_all_count(ours):
    theirs = calls((1, "light.a", ON), (1, "light.b", OFF))
    assert not differ(theirs, theirs)
    assert differ(theirs, calls(*ours))


def test_order_is_free_only_within_one_call_or_between_strands():
    ours = calls((1, "light.b", ON), (1, "light.a", ON))

    def theirs(*places):
        named = zip(("light.a", "light.b"), places, strict=True)
        return [Effect(1, name, ON, call=call, strand=strand) for name, (call, strand) in named]

    assert not differ(theirs((1, ("run",)), (1, ("run",))), ours)
    assert not differ(theirs((1, ("run", "parallel/0")), (2, ("run", "parallel/1"))), ours)
    assert differ(theirs((1, ("run",)), (2, ("run", "parallel/1"))), ours)


def test_a_command_may_come_in_parts_but_none_may_be_taken_back():
    whole = calls((1, "climate.a", {"state": "heat", "temperature": 20.0}))
    parts = (1, "climate.a", {"state": "heat"}), (1, "climate.a", {"temperature": 20})
    assert not differ(whole, calls(*parts))
    assert differ(whole, calls((1, "climate.a", OFF), *parts))


def test_only_a_lock_or_a_scene_may_skip_a_command_that_changes_nothing():
    assert not differ(calls((1, "lock.a", {"state": "locked"}, True)), [])
    assert differ(calls((1, "lock.a", {"state": "locked"})), [])
    assert not differ([], calls((1, "light.a", ON, True)), may_skip={"light.a"})
    assert differ([], calls((1, "light.a", ON, True)))


@pytest.mark.parametrize(
    ("service", "more", "same"),
    [
        ("anna", {}, True),
        ("ben", {}, False),
        ("anna", {"title": "Door"}, False),
        ("anna", {"data": {"image": "door.jpg"}}, False),
    ],
)
def test_a_notification_loses_nothing_and_goes_to_the_same_phone(service, more, same):
    theirs = calls((1, f"notify.{service}", {"message": "Hi"} | more))
    assert differ(theirs, calls((1, "notification", NOTICE))) != same


@pytest.mark.parametrize("other", ["1", True])
def test_a_call_keeps_the_types_of_its_data(other):
    assert differ(calls((1, "tv.tune", {"to": 1})), calls((1, "tv.tune", {"to": other})))
