import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearthbeat_connector.client import Connector, Refused
from hearthbeat_connector.deadlines import PlatformClock
from hearthbeat_model.connectors import Answer, DeclaredEndpoint, Job
from tests.connector.fake_gateway import FakeGateway
from tests.connector.running import running
from tests.support.waiting import eventually

ON = {"kind": "set", "set": {"switch.on": True}}


class Plug:
    """Notes each job, and answers once it is released."""

    def __init__(self, gateway, home_id="home"):
        self.jobs = []
        self.released = asyncio.Event()
        self.released.set()
        self.connector = Connector(gateway.url, "app", "secret", home_id)
        self.connector.declare([DeclaredEndpoint(address="a", name="A", capabilities=["switch"])])

    async def handle(self, job):
        self.jobs.append(job.id)
        await self.released.wait()
        return Answer(outcome="state", state={"switch.on": True})

    def run(self):
        return self.connector.run(self.handle)


@pytest.fixture
async def plug(gateway):
    plug = Plug(gateway)
    async with running(plug.run()):
        await eventually(lambda: gateway.things)
        yield plug


async def test_a_job_handed_out_twice_is_carried_out_once(gateway, plug):
    await gateway.answer(gateway.offer("a", ON, id="same"))
    gateway.offer("a", ON, id="same")
    await gateway.answer(gateway.offer("a", ON, id="other"))
    assert plug.jobs == ["same", "other"]


@pytest.mark.parametrize("lead", [-3600, 3600])
async def test_a_job_that_expired_on_its_way_is_not_carried_out_whatever_the_clocks(gateway, lead):
    gateway.lead = timedelta(seconds=lead)
    plug = Plug(gateway)
    async with running(plug.run()):
        late = await gateway.answer(gateway.offer("a", ON, seconds=30, held=31))
        await gateway.answer(gateway.offer("a", ON, id="timely"))
    assert (late.outcome, late.reason, plug.jobs) == ("busy", "too_late", ["timely"])


seconds = st.integers(0, 40_000).map(lambda ms: timedelta(milliseconds=ms))


@given(lead=st.integers(-(10**6), 10**6), lag=st.integers(0, 1999), left=seconds, held=seconds)
def test_a_job_never_starts_after_its_deadline_on_the_platforms_clock(lead, lag, left, held):
    now, lead = datetime(2026, 1, 1, tzinfo=UTC), timedelta(seconds=lead)
    clock = PlatformClock()
    clock.heard(now + lead - timedelta(milliseconds=lag), now)
    clock.heard(now + lead, now + held)
    job = Job(
        id="j",
        address="a",
        operation=ON,
        deadline=now + lead + left,
        seconds_left=left.total_seconds(),
    )
    latest = clock.latest_start(job, received=now + held)
    assert now + left - timedelta(seconds=2) <= latest <= now + left


async def test_a_write_whose_turn_comes_too_late_is_not_carried_out(gateway, plug):
    plug.released.clear()
    first = gateway.offer("a", ON)
    second = gateway.offer("a", ON, seconds=2.3)
    read = gateway.offer("a", {"kind": "read"})
    await eventually(lambda: plug.jobs == [first, read])
    too_late = time.monotonic() + 2.3
    await eventually(lambda: time.monotonic() > too_late)
    plug.released.set()
    assert (await gateway.answer(second)).reason == "too_late"
    assert plug.jobs == [first, read]


async def test_a_handler_that_fails_costs_only_its_job_and_claims_nothing(gateway, caplog):
    async def handle(job):
        return {"good": Answer(outcome="busy")}[job.address]

    async with running(Connector(gateway.url, "app", "secret").run(handle)):
        bad = gateway.offer("bad", ON)
        await gateway.answer(gateway.offer("good", ON))
    assert bad not in gateway.answers
    assert "KeyError" in caplog.text


async def test_a_lost_answer_is_sent_again_without_doing_the_job_again(gateway, plug):
    plug.released.clear()
    job = gateway.offer("a", ON)
    await eventually(lambda: gateway.requests.count("take") == 2)
    gateway.faults += [503, 502]
    plug.released.set()
    assert (await gateway.answer(job)).state == {"switch.on": True}
    assert (plug.jobs, gateway.requests.count("answer")) == ([job], 3)


async def test_the_newest_state_follows_an_answer_that_was_held_up(gateway, plug):
    plug.released.clear()
    job = gateway.offer("a", ON)
    await eventually(lambda: gateway.requests.count("take") == 2)
    gateway.faults.append(429)
    plug.released.set()
    await eventually(lambda: not gateway.faults)
    plug.connector.push("a", {"switch.on": False})
    await gateway.answer(job)
    await eventually(lambda: gateway.requests[-1] == "states")
    assert await eventually(lambda: gateway.states) == {"a": {"switch.on": False}}


async def test_it_waits_as_long_as_a_429_asks(gateway):
    gateway.faults.append(429)
    began = time.monotonic()
    async with running(Plug(gateway).run()):
        await eventually(lambda: gateway.things)
    assert time.monotonic() - began >= 1


async def test_after_an_outage_only_the_latest_word_is_delivered(caplog):
    gateway = FakeGateway()
    plug = Plug(gateway)
    async with running(plug.run()):
        await eventually(lambda: "not answering" in caplog.text)
        plug.connector.suspect("a")
        for number in range(1000):
            plug.connector.push("a", {"sensor.count": number})
        plug.connector.push("gone", {"switch.on": True})
        plug.connector.suspect("gone")
        async with gateway.serving():
            await eventually(lambda: gateway.states)
    assert (gateway.states, gateway.suspects) == ({"a": {"sensor.count": 999}}, ["gone"])
    assert gateway.requests.count("states") == 1
    assert "secret" not in caplog.text


async def test_refused_credentials_end_it_with_the_platforms_words(gateway):
    gateway.faults.append(401)
    with pytest.raises(Refused, match=r"401.*As the test wished"):
        await Plug(gateway).run()


@pytest.mark.parametrize(
    ("homes", "advice"), [([], "No home has installed"), (["a", "b"], r"a \(A\), b \(B\)")]
)
async def test_the_home_is_never_guessed(gateway, homes, advice):
    gateway.homes = [{"id": id, "name": id.upper()} for id in homes]
    with pytest.raises(Refused, match=advice):
        await Plug(gateway, home_id=None).run()


async def test_an_answered_state_is_not_pushed_again_as_a_later_sign_of_life(gateway, plug):
    await gateway.answer(gateway.offer("a", ON))
    for number in range(2):  # The second push leaves after any repeat of the answer would have.
        plug.connector.push("other", {"sensor.count": number})
        await eventually(lambda number=number: gateway.requests.count("states") > number)
    assert gateway.states == {}
