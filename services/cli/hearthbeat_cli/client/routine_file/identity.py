"""Matches each routine, variable or person in a file with the saved one that it stands for."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hearthbeat_cli.client.names import NameDirectory, fold, listed, quoted
from hearthbeat_cli.client.routine_file.faults import FaultCollector
from hearthbeat_cli.client.routine_file.yaml_tree import Node, by_key


@dataclass(frozen=True)
class FileItem:
    """A routine, variable or person in a file, split into its keys but not yet read."""

    name: str
    node: Node
    parts: dict[str, Node]


def identify(
    what: str,
    nodes: Iterable[Node],
    keys: Mapping[str, str],
    saved: NameDirectory,
    findings: FaultCollector,
) -> dict[str, FileItem]:
    """Key each item by the id of the saved item that has its `id`, or else its name.

    A new item gets a stand-in id, which is replaced by a real one when the item is created.
    """
    heads = []
    for node in nodes:
        with findings.catching_faults():
            parts = by_key(node.pairs("name: My name"), {**keys, "id": "id"}, f"a {what}")
            if "name" not in parts:
                raise node.fault(f"This {what} has no name.")
            heads.append(FileItem(parts["name"].text("name"), node, parts))
    claimed = {str(head.parts["id"].content).strip() for head in heads if "id" in head.parts}
    namesakes = defaultdict(list)
    for entry in saved.entries.values():
        if entry.id not in claimed:
            namesakes[fold(entry.name)].append(entry)
    identified: dict[str, FileItem] = {}
    new: dict[str, str] = {}
    for head in heads:
        with findings.catching_faults():
            alike = namesakes[fold(head.name)]
            ids = [it.id for it in [it for it in alike if it.name == head.name] or alike]
            if "id" in head.parts:
                ids = [head.parts["id"].text("id")]
                if ids[0] not in saved.entries:
                    text = f"No {what} here has this id. Leave it out to go by the name."
                    raise head.parts["id"].fault(text)
            if len(ids) > 1:
                choices = listed(quoted(f"id: {id}") for id in ids)
                text = f"More than one {what} is called {quoted(head.name)}. Add {choices}."
                raise head.node.fault(text)
            id = ids[0] if ids else new.setdefault(fold(head.name), f"new_{what}_{len(new)}")
            if id in identified:
                earlier = identified[id].node.line
                raise head.node.fault(f"{quoted(head.name)} is on line {earlier} already.")
            identified[id] = head
    return identified
