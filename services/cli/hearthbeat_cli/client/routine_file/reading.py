"""From a file to the routines that it asks for, or to all that is wrong with it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import Directory, Entry, fold, listed, quoted
from hearthbeat_cli.client.routine_file import shape, tree
from hearthbeat_cli.client.routine_file.entries import EntryReader, keys_of, simple, validated
from hearthbeat_cli.client.routine_file.tree import Fault, Node
from hearthbeat_model.routine import MAX_ROUTINES, Routine, RoutineStep, SavedRoutine

MAX_FAULTS = 20

_KEYS = {**keys_of(Routine), "id": "id"}


@dataclass(frozen=True)
class Wanted:
    id: str
    """A stand-in, if the routine is new."""
    routine: Routine
    lines: Mapping[str, int]
    """Of the routine (""), its keys (`urgent`) and its entries (`do[2]`)."""

    @property
    def children(self) -> set[str]:
        return {step.routine_id for step in self.routine.do if isinstance(step, RoutineStep)}


@dataclass(frozen=True)
class Contents:
    routines: list[Wanted]
    names: Mapping[str, Directory]
    """As they will be once the file is applied."""
    warnings: list[Fault]


class Faults(Exception):
    def __init__(self, faults: list[Fault]) -> None:
        self.faults = sorted(faults, key=lambda fault: fault.line)


@dataclass
class _Findings:
    faults: list[Fault] = field(default_factory=list)
    warnings: list[Fault] = field(default_factory=list)

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.faults.append(fault)
            if len(self.faults) >= MAX_FAULTS:
                self.end_if_faulty()

    def end_if_faulty(self) -> None:
        if self.faults:
            raise Faults(self.faults)


@dataclass(frozen=True)
class _Head:
    name: str
    node: Node
    parts: dict[str, Node]


def read(content: bytes, home: Home, *, prune: bool) -> Contents:
    """Raises `Faults`. With `prune`, the file may run only its own routines."""
    findings = _Findings()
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
    names = shape.directories(home, Directory("routine", named.values()))
    routines = []
    for id, head in identified.items():
        saved = home.routines.get(id)
        entries = (*saved.when, *saved.only, *saved.do) if saved else ()
        reader = EntryReader(names, home.things, entries, findings.warnings.append)
        if wanted := _routine(id, head, reader, findings):
            routines.append(wanted)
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
    heads: list[_Head], saved: Mapping[str, SavedRoutine], findings: _Findings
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


def _routine(id: str, head: _Head, reader: EntryReader, findings: _Findings) -> Wanted | None:
    earlier = len(findings.faults)
    lines = {"": head.node.line}
    values: dict[str, object] = {}
    for key, node in head.parts.items():
        lines[key] = node.line
        if key in shape.KINDS:
            values[key] = entries = list[object]()
            for index, item in enumerate(node.items()):
                lines[f"{key}[{index}]"] = item.line
                with findings.noting():
                    entries.append(reader.read(key, item))
        elif key != "id":
            with findings.noting():
                values[key] = simple(Routine, key, node, key)
    if len(findings.faults) == earlier:
        with findings.noting():
            return Wanted(id, validated(Routine, values, head.node, head.parts, _KEYS), lines)
    return None


def _refuse_cycles(routines: list[Wanted]) -> None:
    by_id = {it.id: it for it in routines}
    try:
        TopologicalSorter({it.id: it.children for it in routines}).prepare()
    except CycleError as error:
        ring = [by_id[id] for id in reversed(error.args[1])]
        names = " → ".join(quoted(it.routine.name) for it in ring)
        raise Fault(ring[0].lines[""], f"A routine may not run itself: {names}.") from None
