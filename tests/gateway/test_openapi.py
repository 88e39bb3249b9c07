"""Schemathesis, against both documents and the real platform.

HEARTHBEAT_TEST_EXAMPLES asks for more requests to each operation.
"""

import os
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from hearthbeat_gateway.permissions import APPLICATION, DEVELOPER

EXAMPLES = int(os.environ.get("HEARTHBEAT_TEST_EXAMPLES", 6))
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
ENDLESS = "GET /properties/{propertyId}/events"


@pytest.fixture(scope="module")
def documents(world):
    loaded = {
        caller: schemathesis.openapi.from_url(world.platform.url + path)
        for caller, path in (("staff", "/openapi.json"), ("dev", "/developer/v1/openapi.json"))
    }
    for document in loaded.values():
        document.validate()
    return loaded


@pytest.fixture(scope="module")
def furnished(world):
    """One of everything in the home, so that lists have items to check."""
    names = ("userId", "roomId", "deviceId", "endpointId", "routineId", "runId")
    ids = {name: world.new_id(name, world.home) for name in names}
    ids["routineId"] = world.api.finished(ids["runId"])["routineId"]
    return ids


@pytest.mark.parametrize("key", sorted({*APPLICATION, *DEVELOPER} - {ENDLESS}))
def test_no_request_gets_a_server_error_or_an_answer_unlike_the_documents(
    world, documents, furnished, key
):
    method, path = key.split()
    caller = "dev" if key in DEVELOPER else "staff"
    home = world.app["sandboxPropertyId"] if key in DEVELOPER else world.home
    spoils = method == "DELETE" or key.endswith("/notification-targets")
    if spoils:
        home = world.new_home()
    ids = {
        name: furnished[name] if name in furnished and not spoils else world.new_id(name, home)
        for name in re.findall(r"{(\w+)}", path)
    }
    operation = documents[caller][path][method]
    valid, invalid = (
        operation.as_strategy(generation_mode=mode, **{"path_parameters": ids} if ids else {})
        for mode in (schemathesis.GenerationMode.POSITIVE, schemathesis.GenerationMode.NEGATIVE)
    )

    @settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(valid | invalid)
    def ask(case):
        if isinstance(case.body, dict):
            if "propertyId" in case.body:
                case.body["propertyId"] = home
            if key.split()[1].startswith("/webhooks") and ":" in str(case.body.get("url")):
                case.body["url"] = world.new_webhook["url"]  # The gateway would post to it.
            if isinstance(wait := case.body.get("waitSeconds"), int | float) and 0 < wait <= 25:
                case.body["waitSeconds"] = 0.01
        case.call_and_validate(
            base_url=world.platform.url, headers=world.callers[caller], checks=CHECKS
        )

    ask()
