"""Pairing, from the button to the demo's hub and its simulated Zigbee2MQTT."""

import re

import pytest
from playwright.sync_api import expect


def test_pairing_counts_down_until_it_is_stopped(console, demo):
    console.open(demo.path, "Demo home")
    console.press("Pair a Zigbee device")
    expect(console.main.get_by_role("timer")).to_have_text(re.compile(r"^[34]:\d\d$"))
    console.press("Stop pairing")
    expect(console.main).to_contain_text("Pairing is off.")
    console.press("Done")
    expect(console.main).not_to_contain_text("Pairing is off.")


def test_a_home_with_only_a_hub_offers_pairing_and_says_why_it_failed(console, platform):
    api = platform.api
    home = api.new_home("Flat")
    assert api.call("POST", f"/properties/{home}/pairing", {"seconds": 9})["reason"] == "no_hub"
    api.new_device(home, "hub")
    console.open(f"/homes/{home}", "Flat")
    console.press("Pair a Zigbee device")
    expect(console.main).to_contain_text("The hub has not been heard from lately.")
    expect(console.main.get_by_role("timer")).to_have_count(0)


@pytest.mark.parametrize("seconds", [-1, 255, 1.5, True, None])
def test_a_time_that_zigbee_cannot_keep_is_refused(platform, demo, seconds):
    refused = platform.api.post(f"/properties/{demo.id}/pairing", json={"seconds": seconds})
    assert (refused.status_code, refused.json()["field"]) == (422, "seconds")
