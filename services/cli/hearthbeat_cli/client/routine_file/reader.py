"""Reads a routines file against a home, and gives its contents or all of its faults."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from hearthbeat_cli.client.homes import Home
from hearthbeat_cli.client.names import NameDirectory, NameEntry, quoted
from hearthbeat_cli.client.routine_file import declarations, platform_checks, syntax, yaml_tree
from hearthbeat_cli.client.routine_file.declarations import DeclaredThing
from hearthbeat_cli.client.routine_file.entries import RoutineReader
from hearthbeat_cli.client.routine_file.faults import FaultCollector
from hearthbeat_cli.client.routine_file.identity import identify
from hearthbeat_cli.client.routine_file.yaml_tree import Fault, Node
from hearthbeat_model.own_things import MOST_PEOPLE, MOST_VARIABLES
from hearthbeat_model.routine import MAX_ROUTINES, Routine, RoutineStep, steps_of

_MOST = {"variables": MOST_VARIABLES, "people": MOST_PEOPLE, "routines": MAX_ROUTINES}


@dataclass(frozen=True)
class FileRoutine:
    """A routine as the file gives it."""

    id: str
    """The saved routine's id, or a stand-in if the routine is new."""
    routine: Routine
    lines: Mapping[str, int]
    """Line numbers by path: the routine (""), its entries (`do[2].then[0]`) and their keys."""

    def line_of(self, path: str) -> int:
        """The line of the part at this path, or of the nearest part that contains it."""
        while path not in self.lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return self.lines[path]

    @property
    def children(self) -> set[str]:
        steps = steps_of(self.routine)
        return {step.routine_id for _, step in steps if isinstance(step, RoutineStep)}


@dataclass(frozen=True)
class FileContents:
    things: list[DeclaredThing]
    routines: list[FileRoutine]
    unlisted: Collection[str]
    """The ids of what the home has and the file lacks, counting only the file's sections."""
    names: syntax.ReferenceNames
    """The home's names as they will be once the file is applied."""
    warnings: list[Fault]


def read(content: bytes, home: Home, *, prune: bool) -> FileContents:
    """Raises `Faults`. With `prune`, the file may not use what it would delete."""
    findings = FaultCollector()
    sections: dict[str, list[Node]] = {}
    with findings.catching_faults():
        sections = _sections(yaml_tree.parse(content))
    things = [
        *declarations.variables(sections.get("variables", ()), home, findings),
        *declarations.people(sections.get("people", ()), home, findings),
    ]
    keys = syntax.keys_of(Routine)
    heads = identify("routine", sections.get("routines", ()), keys, home.routine_names, findings)
    # Going on would report every use of something that could not be read.
    findings.end_if_faulty()

    declared = {it.thing.id: it.thing for it in things}
    saved = {
        "routines": home.routine_names,
        "variables": home.variable_names,
        "people": home.person_names,
    }
    listed = declared.keys() | heads.keys()
    unlisted = [
        id for it in saved if it in sections for id in saved[it].entries if id not in listed
    ]
    gone = set(unlisted if prune else ())
    after = home.with_things(
        {id: it for id, it in home.things.items() if id not in gone} | declared
    )
    named = {id: it for id, it in home.routine_names.entries.items() if id not in gone}
    named |= {id: NameEntry(id, head.name) for id, head in heads.items()}
    names = syntax.ReferenceNames(after, NameDirectory("routine", named.values()))
    layout = platform_checks.layout_of(after)
    routines = []
    for id, head in heads.items():
        reader = RoutineReader(names, after.things, home.routines.get(id), findings)
        with findings.catching_faults():
            routines.append(
                wanted := FileRoutine(id, reader.read(head.node, head.parts), reader.lines)
            )
            if refused := platform_checks.refusal(wanted.routine, home.routines.get(id), layout):
                # The line says where, and a path would only be in the way.
                told = refused.detail.replace(f" at {refused.field} ", " ")
                raise Fault(wanted.line_of(refused.field), told)
    with findings.catching_faults():
        _refuse_cycles(routines)
    findings.end_if_faulty()
    return FileContents(things, routines, unlisted, names, findings.warnings)


def _sections(documents: list[Node]) -> dict[str, list[Node]]:
    """Each document has sections, or is a bare list of routines, or one routine."""
    if not documents:
        raise Fault(1, "The file is empty. For no routines at all, write: routines: []")
    sections: dict[str, list[Node]] = {}
    for document in documents:
        parts = {"routines": document}
        if not isinstance(document.content, list):
            pairs = document.pairs("name: Good night")
            if pairs and {"name", "do"}.isdisjoint(document.keys):
                parts = yaml_tree.by_key(pairs, {it: it for it in _MOST}, "the file")
        for name, node in parts.items():
            nodes = sections[name] = sections.get(name, []) + node.items()
            if len(nodes) > (most := _MOST[name]):
                raise nodes[most].fault(f"A home holds {most} {name} at most.")
    return sections


def _refuse_cycles(routines: list[FileRoutine]) -> None:
    by_id = {it.id: it for it in routines}
    try:
        TopologicalSorter({it.id: it.children for it in routines}).prepare()
    except CycleError as error:
        ring = [by_id[id] for id in reversed(error.args[1])]
        names = " → ".join(quoted(it.routine.name) for it in ring)
        raise Fault(ring[0].lines[""], f"A routine may not run itself: {names}.") from None
