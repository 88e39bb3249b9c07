"""Requests that many tests need."""

import json
from contextlib import asynccontextmanager

import pytest

from hearthbeat.common.v1.common_pb2 import NotificationRaised
from hearthbeat_chassis import times

STAFF_TOKEN = "staff-token-for-tests"
PASSWORD = "correct horse"
HOME = {"name": "Home", "timeZone": "Europe/London", "latitude": 51.5, "longitude": -0.1}
on_postgresql = pytest.mark.parametrize("database_kind", ["postgresql"])


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def basic(credentials):
    return credentials["appId"], credentials["secret"]


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refusal(response):
    problem = response.json()
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == response.status_code
    return response.status_code, problem["reason"]


async def sign_in(api, email, password=PASSWORD):
    session = await api.post("/sessions", json={"email": email, "password": password})
    return bearer(answer(session, 201)["token"])


async def new_user(api, email):
    """A new user's id, and the headers that sign them in."""
    user = answer(await api.post("/users", json={"email": email, "password": PASSWORD}), 201)
    return user["id"], await sign_in(api, email)


async def new_home(api, headers=None):
    return answer(await api.post("/properties", json=HOME, headers=headers), 201)["id"]


def raised(home_id, id="ntf_1", text="The hub is offline.", at=None):
    return NotificationRaised(
        id=id,
        property_id=home_id,
        kind="NOTIFICATION_KIND_OFFLINE",
        text=text,
        created_at=at or times.now(),
    )


@asynccontextmanager
async def following(api, home, headers=None):
    """An open stream, as an iterator of each event's name and data."""

    async def events():
        async for line in lines:
            if line.startswith("event: "):
                data = (await anext(lines)).removeprefix("data: ")
                yield line.removeprefix("event: "), json.loads(data)

    async with api.stream("GET", f"/properties/{home}/events", headers=headers) as response:
        lines = response.aiter_lines()
        assert await anext(lines) == ": open"
        yield events()
