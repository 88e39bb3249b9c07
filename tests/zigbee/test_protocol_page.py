"""Firmware is written from docs/maker/hub-protocol.md, so it must keep up with the messages."""

import json
import re
from pathlib import Path

from pydantic import TypeAdapter

from hearthbeat_model.chunks import checksum
from hearthbeat_model.features import Feature
from hearthbeat_model.installed import InstalledSet
from hearthbeat_model.run_messages import Chunk, RunsDown, RunsUp
from hearthbeat_model.thing_messages import ThingsDown, ThingsUp

PAGE = (Path(__file__).parents[2] / "docs/maker/hub-protocol.md").read_text()
DOCUMENTS = TypeAdapter(ThingsUp | ThingsDown | RunsUp | RunsDown | InstalledSet)


def examples(page=PAGE):
    blocks = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    texts = [text for block in blocks for text in re.split(r"\n(?=\{)", block)]
    return [DOCUMENTS.validate_json(text, extra="forbid") for text in texts]


def test_every_kind_of_message_has_a_valid_example():
    kinds = {*(ThingsUp | ThingsDown | RunsUp | RunsDown).__args__, InstalledSet}
    assert {type(example) for example in examples()} == kinds


def test_the_examples_for_nodes_are_messages_of_the_same_protocol():
    page = (Path(__file__).parents[2] / "docs/maker/nodes.md").read_text()
    assert [each.type for each in examples(page)] == ["inventory", "states", "command_answer"]


def test_the_example_chunk_is_a_whole_set():
    (chunk,) = (example for example in examples() if isinstance(example, Chunk))
    data = chunk.text.encode()
    assert (chunk.crc, chunk.size) == (checksum(data), len(data))
    assert (
        chunk.version
        == json.loads(data)["version"]
        == InstalledSet.model_validate_json(data).version
    )


def test_every_field_is_named():
    shapes = DOCUMENTS.json_schema()["$defs"].values()
    fields = {name for shape in shapes for name in shape.get("properties", ())}
    assert {name for name in fields if not re.search(f'[`"]{name}[`"?]', PAGE)} == set()


def test_every_feature_and_every_kind_in_a_routine_is_named():
    shapes = InstalledSet.model_json_schema()["$defs"].values()
    keys = [shape["properties"]["k"] for shape in shapes if "k" in shape.get("properties", ())]
    kinds = {kind for key in keys for kind in key.get("enum") or [key["const"]]}
    assert kinds >= {"room", "wait_for"}
    assert {name for name in (*kinds, *Feature) if f"`{name}`" not in PAGE} == set()
