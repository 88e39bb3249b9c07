"""Which of the hubs' messages go into the next batch, and when. A message here is a number."""

import math
import random
from datetime import UTC, datetime
from itertools import count

import pytest

from hearthbeat_chassis.puller import Delivery
from hearthbeat_streams import backlog_time, hub_queue
from hearthbeat_streams.hub_batch import BatchPolicy, FromHub
from hearthbeat_streams.hub_queue import BURST, LINE, RATE, ROOM, SHARE, HubQueue

ALARM = -1
KEEP_ALL = BatchPolicy(is_urgent=lambda message: message < 0)
KEEP_LATEST = BatchPolicy(is_urgent=KEEP_ALL.is_urgent, merge=lambda _, newer: newer.message)
GATHER = KEEP_ALL.gather.total_seconds()


class Queue(HubQueue):
    def __init__(self, policy=KEEP_ALL):
        super().__init__(policy)
        self.sequences = count(1)
        self.refused = []

    def send(self, hub, *messages, at=0.0, size=0):
        for message in messages:
            delivery = Delivery(hub, bytes(size), next(self.sequences), at)
            self.passed(delivery)
            if not self.add(hub, FromHub(hub, datetime.fromtimestamp(at, UTC), message), delivery):
                self.refused.append((hub, message))

    def batch(self, now=0.0):
        return [each.heard for part in self.take(now) for each in part]

    def drain(self):
        heard = []
        while self.due_at(0) < math.inf:
            heard += self.batch()
        return heard


def test_a_lone_message_does_not_wait_and_steady_ones_share_commits():
    queue, commits = Queue(), []
    for step in range(2000):
        now = step / 20
        queue.send("hub", step, at=now)
        if queue.due_at(0) <= now:
            commits.append(len(queue.batch(now)))
    assert commits[:10] == [1] * 10
    assert len(commits) == pytest.approx(100 / GATHER, abs=15)

    queue.drain()
    queue.send("hub", 1, at=110)
    assert queue.due_at(0) <= 110


def test_an_urgent_message_and_a_full_batch_do_not_wait_under_steady_load():
    queue = Queue()
    for _ in range(20):
        queue.send("hub", 1)
        queue.batch()
    queue.send("hub", 1)
    assert 0 < queue.due_at(0) <= GATHER
    queue.send("other", ALARM)
    assert queue.due_at(0) < 0
    assert [each.hub_id for each in queue.batch()] == ["other", "hub"]
    for hub in range(hub_queue.FIRST_BATCH):
        queue.send(str(hub), 1)
    assert queue.due_at(0) < 0


def test_a_quiet_hub_is_in_the_next_batches_behind_a_hundred_backlogs():
    queue = Queue()
    for hub in range(100):
        queue.send(str(hub), *range(150))
    queue.send("quiet", 1)
    assert "quiet" in {each.hub_id for each in queue.batch() + queue.batch()}
    queue.send("alarmed", ALARM)
    assert queue.batch()[0].hub_id == "alarmed"


def test_a_hub_past_its_rate_gets_a_share_of_a_batch_and_a_bounded_line():
    queue = Queue()
    queue.send("noisy", *range(10_000))
    assert len(queue.refused) == 10_000 - LINE
    queue.send("noisy", ALARM)
    assert queue.drain()[-1].message == ALARM
    queue.send("noisy", *range(LINE))
    assert len(queue.batch()) == SHARE


def test_a_busy_reader_puts_off_only_a_flood_and_takes_its_hub_back_once_it_slows():
    def offer(hub, message, at=0.0):
        delivery = Delivery(hub, b"", 0, at)
        heard = FromHub(hub, datetime.fromtimestamp(at, UTC), message)
        return not queue.turns_away_unread(hub, delivery) and queue.add(
            hub, heard, delivery, busy=True
        )

    queue = Queue()
    queue.send("noisy", *range(3 * BURST))
    queue.drain()
    assert [offer("noisy", 1), offer("noisy", ALARM), offer("quiet", 1)] == [False, True, True]
    queue.send("noisy", *range(hub_queue.FLOOD))
    queue.drain()
    assert [offer("noisy", ALARM), offer("noisy", 1, at=2)] == [False, True]


def test_an_alarm_is_read_even_in_a_flood_unless_the_flood_is_of_alarms():
    def is_read(payload):
        return not queue.turns_away_unread("noisy", Delivery("noisy", payload, 0, 0.0))

    queue = Queue(BatchPolicy(is_urgent=KEEP_ALL.is_urgent, looks_urgent=b"alarm".__eq__))
    queue.send("noisy", *range(BURST + hub_queue.FLOOD))
    assert (is_read(b"reading"), is_read(b"alarm")) == (False, True)
    queue.send("noisy", *[ALARM] * SHARE)
    assert not is_read(b"alarm")
    queue.drain()
    assert is_read(b"alarm")


def test_large_messages_count_for_more():
    queue = Queue()
    queue.send("noisy", *range(10), size=100 * 1024)
    assert len(queue.drain()) == 2


def test_a_backlog_that_came_within_the_rate_is_neither_merged_nor_blamed():
    queue = Queue(KEEP_LATEST)
    for number in range(ROOM):
        assert queue.has_room
        queue.send("hub", number, at=number / (RATE - 1))
    assert not queue.has_room
    assert [each.message for each in queue.drain()] == list(range(ROOM))
    assert not queue.to_name


def test_a_hub_is_named_only_while_it_stays_past_its_rate():
    queue, named = Queue(), []
    queue.send("burst", *range(5 * BURST))
    for tenth in range(600):
        now = tenth / 10
        queue.send("burst", 1, at=now)
        queue.send("noisy", *range(RATE if now < 20 else 1), at=now)
        queue.drain()
        named += [(hub, int(now)) for hub in queue.to_name]
        queue.to_name.clear()
    assert set(named) == {("noisy", second) for second in range(5, 21)}


def test_nothing_is_merged_across_an_alarm_or_what_another_replica_took():
    queue = Queue(KEEP_LATEST)
    queue.send("noisy", *range(BURST))
    queue.drain()
    queue.send("noisy", 1, 2, ALARM, 3, 4)
    next(queue.sequences)
    queue.send("noisy", 5, 6)
    merged = [(*each.merged, each.message) for each in queue.drain()]
    assert merged == [(1, 2), (ALARM,), (3, 4), (5, 6)]


def test_batches_grow_while_they_are_quick_and_shrink_when_they_are_slow():
    queue, sizes = Queue(), []
    for hub in range(200):
        queue.send(str(hub), *range(100))
    for each_takes in [0.0001] * 6 + [0.001] * 2:
        batch = queue.take(0)
        sizes.append(sum(map(len, batch)))
        queue.stored(batch, sizes[-1] * each_takes)
    assert sizes[5] == pytest.approx(hub_queue.BACKLOG_BATCH * hub_queue.BATCH_TIME / 0.0001, abs=1)
    assert sizes[7] == pytest.approx(hub_queue.BACKLOG_BATCH * hub_queue.BATCH_TIME / 0.001, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_every_message_comes_out_once_and_in_its_hubs_order_or_is_refused(seed):
    dice, numbers = random.Random(seed), count(1)
    sometimes = BatchPolicy(
        KEEP_ALL.is_urgent, lambda _, newer: newer.message if dice.random() < 0.5 else None
    )
    queue, sent, heard, now = Queue(sometimes), [], [], 0.0
    for _ in range(60):
        now += dice.expovariate(10)
        hub = dice.choice("aaabc")
        messages = [
            next(numbers) * (-1 if dice.random() < 0.01 else 1)
            for _ in range(dice.choice([1, 5, 500]))
        ]
        sent += [(hub, message) for message in messages]
        queue.send(hub, *messages, at=now, size=dice.choice([0, 3000]))
        if dice.random() < 0.5:
            heard += queue.batch(now)
    heard += queue.drain()
    out = [(each.hub_id, message) for each in heard for message in (*each.merged, each.message)]
    assert queue.refused
    assert any(each.merged for each in heard)
    assert sorted(out + queue.refused) == sorted(sent)
    assert not [each for each in heard if each.merged and min(*each.merged, each.message) < 0]
    for hub in "abc":
        own = [abs(message) for sender, message in out if sender == hub]
        assert own == sorted(own)


def test_a_backlog_waits_for_its_part_of_the_period_and_a_quiet_hub_does_not():
    queue, closed = (
        HubQueue(BatchPolicy()),
        1000 * backlog_time.PERIOD + backlog_time.OPEN_FOR + 0.01,
    )

    def add(hub, count):
        for number in range(count):
            queue.add(hub, None, Delivery(f"things.{hub}", b"", number, 0))

    add("returning", 50)
    assert queue.due_at(closed) == pytest.approx(1001 * backlog_time.PERIOD)
    add("quiet", 2)
    assert queue.due_at(closed) <= closed
    assert [[each.hub_id for each in part] for part in queue.take(closed)] == [["quiet"] * 2]
