"""The link mapping, as people write and save it."""

import json

import pytest

from hearthbeat_relay.mapping import MAX_MAPPING_BYTES, MappingError, parse

CLEAN = '[\n{"address": "10.0.0.7:8080", "platform_device_id": "dev_a", "voice_enabled": false}\n]'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("dev_a", " DEV_A ").replace('"10', '" http://10').encode(),
    ],
)
def test_how_a_mapping_was_saved_changes_nothing(saved):
    links, skipped = parse(saved)
    assert (links, skipped) == parse(CLEAN.encode())
    assert (links["dev_a"].address, links["dev_a"].voice_enabled) == ("http://10.0.0.7:8080", False)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"address": "b"}, "no platform_device_id"),
        ({"address": "b", "platform_device_id": None}, "no platform_device_id"),
        ({"address": "b", "platform_device_id": " "}, "no platform_device_id"),
        ({"address": "b", "platform_device_id": "dev_a"}, "already dev_a"),
        ({"address": "b", "platform_device_id": "dev/#"}, "entry 2: platform_device_id"),
        ({"address": "ftp://b", "platform_device_id": "dev_b"}, "entry 2: address"),
        ({"address": "b:99999", "platform_device_id": "dev_b"}, "entry 2: address"),
        ({"platform_device_id": "dev_b"}, "entry 2: address"),
        ("b", "entry 2"),
    ],
)
def test_a_bad_entry_costs_only_itself(entry, cause):
    good = {"address": "a", "platform_device_id": "dev_a"}
    links, (skipped,) = parse(json.dumps([good, entry]).encode())
    assert [link.address for link in links.values()] == ["http://a"]
    assert cause in skipped


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "JSON list"),
        (b"{}", "JSON list"),
        (b"[\n{,]", "line 2"),
        (b"[" * 5000, "JSON list"),
        (b'["\xe9"]', "UTF-8"),
        (b" " * (MAX_MAPPING_BYTES + 1), "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_mapping_says_why(content, cause):
    with pytest.raises(MappingError, match=cause):
        parse(content)
