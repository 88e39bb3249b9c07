"""From a file to the routines that it asks for, or to all that is wrong with it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import Directory, Entry, fold, listed, quoted
from hearthbeat_cli.client.routine_file import shape, tree
from hearthbeat_cli.client.routine_file.entries import RoutineReader
from hearthbeat_cli.client.routine_file.findings import Findings
from hearthbeat_cli.client.routine_file.tree import Fault, Node
from hearthbeat_model.routine import MAX_ROUTINES, Routine, RoutineStep, SavedRoutine, steps_of

_KEYS = {**shape.keys_of(Routine), "id": "id"}


@dataclass(frozen=True)
class Wanted:
    id: str
    """A stand-in, if the routine is new."""
    routine: Routine
    lines: Mapping[str, int]
    """Of the routine (""), its entries (`do[2].then[0]`) and their keys (`urgent`)."""

    def line_of(self, path: str) -> int:
        """Of the nearest part that holds what the path names."""
        while path not in self.lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return self.lines[path]

    @property
    def children(self) -> set[str]:
        steps = steps_of(self.routine)
        return {step.routine_id for _, step in steps if isinstance(step, RoutineStep)}


@dataclass(frozen=True)
class Contents:
    routines: list[Wanted]
    names: shape.Names
    """As they will be once the file is applied."""
    warnings: list[Fault]


@dataclass(frozen=True)
class _Head:
    name: str
    node: Node
    parts: dict[str, Node]


def read(content: bytes, home: Home, *, prune: bool) -> Contents:
    """Raises `Faults`. With `prune`, the file may run only its own routines."""
    findings = Findings()
    heads: list[_Head] = []
    with findings.noting():
        for node in _routine_nodes(tree.parse(content)):
            with findings.noting():
                parts = tree.by_key(node.pairs("name: Good night"), _KEYS, "a routine")
                if "name" not in parts:
                    raise node.fault("This routine has no name.")
                heads.append(_Head(parts["name"].text("name"), node, parts))
    identified = _identify(heads, home.routines, findings)
    # Going on would report every use of a routine that could not be read.
    findings.end_if_faulty()

    kept = {} if prune else home.routine_names.entries
    named = kept | {id: Entry(id, head.name) for id, head in identified.items()}
    names = shape.Names(home, Directory("routine", named.values()))
    routines = []
    for id, head in identified.items():
        reader = RoutineReader(names, home.things, home.routines.get(id), findings)
        with findings.noting():
            routines.append(Wanted(id, reader.read(head.node, head.parts), reader.lines))
    with findings.noting():
        _refuse_cycles(routines)
    findings.end_if_faulty()
    return Contents(routines, names, findings.warnings)


def _routine_nodes(documents: list[Node]) -> list[Node]:
    """Each document is `routines:`, a bare list, or one routine."""
    if not documents:
        raise Fault(1, "The file is empty. For no routines at all, write: routines: []")
    nodes = []
    for document in documents:
        if not isinstance(document.content, list):
            pairs = document.pairs("name: Good night")
            if not any(tree.squeezed(key.text("A key")) in ("name", "do") for key, _ in pairs):
                parts = tree.by_key(pairs, {"routines": "routines"}, "the file")
                document = parts.get("routines", document)
        nodes += document.items()
    if len(nodes) > MAX_ROUTINES:
        raise nodes[MAX_ROUTINES].fault(f"A home holds {MAX_ROUTINES} routines at most.")
    return nodes


def _identify(
    heads: list[_Head], saved: Mapping[str, SavedRoutine], findings: Findings
) -> dict[str, _Head]:
    """Which saved routine each is: the one with its `id`, or else with its name."""
    claimed = {str(head.parts["id"].content).strip() for head in heads if "id" in head.parts}
    namesakes = defaultdict(list)
    for routine in saved.values():
        if routine.id not in claimed:
            namesakes[fold(routine.name)].append(routine)
    identified: dict[str, _Head] = {}
    new: dict[str, str] = {}
    for head in heads:
        with findings.noting():
            alike = namesakes[fold(head.name)]
            ids = [it.id for it in [it for it in alike if it.name == head.name] or alike]
            if "id" in head.parts:
                ids = [head.parts["id"].text("id")]
                if ids[0] not in saved:
                    text = "No routine here has this id. Leave it out to go by the name."
                    raise head.parts["id"].fault(text)
            if len(ids) > 1:
                choices = listed(quoted(f"id: {id}") for id in ids)
                text = f"More than one routine is called {quoted(head.name)}. Add {choices}."
                raise head.node.fault(text)
            id = ids[0] if ids else new.setdefault(fold(head.name), f"new_{len(new)}")
            if id in identified:
                earlier = identified[id].node.line
                raise head.node.fault(f"{quoted(head.name)} is on line {earlier} already.")
            identified[id] = head
    return identified


def _refuse_cycles(routines: list[Wanted]) -> None:
    by_id = {it.id: it for it in routines}
    try:
        TopologicalSorter({it.id: it.children for it in routines}).prepare()
    except CycleError as error:
        ring = [by_id[id] for id in reversed(error.args[1])]
        names = " → ".join(quoted(it.routine.name) for it in ring)
        raise Fault(ring[0].lines[""], f"A routine may not run itself: {names}.") from None
