"""A whole routine, and each kind of step, in the hub's form."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import assert_never

from hearthbeat_model import installed
from hearthbeat_model import routine as written
from hearthbeat_model.routine import NotExecutable
from hearthbeat_routines.core.layout import Layout
from hearthbeat_routines.core.lowering.actions import Actions, is_awaited
from hearthbeat_routines.core.lowering.definition import Definition
from hearthbeat_routines.core.lowering.finder import Finder, Gap, ThingTable
from hearthbeat_routines.core.lowering.templates import TemplateReader, reads_labels
from hearthbeat_routines.core.lowering.triggers_and_conditions import TriggersAndConditions


@dataclass(frozen=True)
class Lowered:
    """One routine in the hub's form. The routines that it nests stay as calls."""

    routine: installed.InstalledRoutine
    obstacles: frozenset[NotExecutable]
    gaps: tuple[Gap, ...]
    stopped_by: tuple[Gap, ...]
    """The gaps that stop the routine from running."""


def lower(
    id: str,
    definitions: Mapping[str, Definition],
    layout: Layout,
    table: ThingTable,
    left_out: Collection[str],
) -> Lowered:
    """Turn one routine into the hub's form, treating the things in `left_out` as disabled."""
    definition = definitions[id]
    routine = definition.routine
    find = Finder(layout, table, left_out)
    reader = TemplateReader(definition, find)
    watching = TriggersAndConditions(find, reader)
    when = watching.triggers(routine.when)
    only = watching.conditions(routine.only)
    do = _Steps(find, reader, watching, Actions(find)).all(routine.do)
    result = installed.InstalledRoutine(
        id=definition.id,
        v=definition.version,
        when=when,
        only=only,
        do=do,
        enabled=routine.enabled,
        urgent=routine.urgent,
        origin=routine.origin,
        when_running=routine.when_running,
        shadow=routine.shadow,
    )
    if find.stopped_by:
        find.obstacles.add(NotExecutable.MISSING_THING)
    result = reader.completed(result, labelled=reads_labels(id, definitions))
    gaps = (*find.gaps, *find.waiting)
    return Lowered(result, frozenset(find.obstacles), gaps, tuple(find.stopped_by))


@dataclass(frozen=True)
class _Steps:
    find: Finder
    reader: TemplateReader
    watching: TriggersAndConditions
    actions: Actions

    def all(self, steps: Iterable[written.Step]) -> tuple[installed.InstalledStep, ...]:
        lowered = []
        for step in steps:
            first = len(self.find.gaps)
            self.reader.read(step)
            lowered.append(self._step(step))
            if is_awaited(step):
                self.find.stop_for_gaps_from(first)
        return tuple(lowered)

    def _step(self, step: written.Step) -> installed.InstalledStep:
        match step:
            case written.ThingStep():
                return self.actions.thing(step)
            case written.RoomStep():
                return self.actions.room(step)
            case written.SayStep():
                return self.actions.say(step)
            case written.MusicStep():
                return self.actions.music(step)
            case written.SecurityStep():
                return self.actions.security(step)
            case written.RememberStep():
                return self.actions.remember(step)
            case written.RestoreStep():
                seconds = step.transition_seconds
                return installed.Restore(k="restore", name=step.name, transition_seconds=seconds)
            case written.WaitStep():
                return installed.Wait(k="wait", s=step.seconds)
            case written.NotifyStep():
                return _notify(step)
            case written.RoutineStep():
                return installed.Call(k="routine", id=step.routine_id, if_running=step.if_running)
            case written.IfStep():
                return self._if(step)
            case written.WaitForStep():
                return self._wait_for(step)
            case written.RepeatStep():
                return self._repeat(step)
            case written.ParallelStep():
                branches = (installed.Branch(do=self.all(branch.do)) for branch in step.branches)
                return installed.Parallel(k="parallel", branches=tuple(branches))
            case written.LetStep():
                return installed.Let(k="let", values=step.values)
            case written.StopStep():
                return installed.Stop(k="stop", text=step.text, fail=step.fail)
            case written.CallStep() | written.PublishStep() | written.HttpStep():
                return _outward(step)
            case _:
                assert_never(step)

    def _if(self, step: written.IfStep) -> installed.If:
        only, then = self.watching.conditions(step.only), self.all(step.then)
        return installed.If(k="if", only=only, then=then, else_=self.all(step.else_))

    def _wait_for(self, step: written.WaitForStep) -> installed.WaitFor:
        return installed.WaitFor(
            k="wait_for",
            until=self.watching.conditions(step.until or ()),
            any=self.watching.triggers(step.any or ()),
            s=step.seconds,
            stop=step.on_timeout is written.OnTimeout.STOP,
        )

    def _repeat(self, step: written.RepeatStep) -> installed.Repeat:
        return installed.Repeat(
            k="repeat",
            times=step.times,
            while_=self.watching.conditions(step.while_ or ()),
            each=step.each,
            do=self.all(step.do),
        )


def _notify(step: written.NotifyStep) -> installed.Notify:
    return installed.Notify(
        k="notify",
        text=step.text or "",
        title=step.title,
        to=step.recipients,
        priority=step.priority,
        tag=step.tag,
        clear=step.clear,
    )


def _outward(step: written.OutwardStep) -> installed.Outward:
    match step:
        case written.CallStep():
            return installed.ActionCall(k="call", action=step.action, data=step.data)
        case written.PublishStep():
            # As everywhere in a routine, null stands for a field that was left out.
            payload = "" if step.payload is None else step.payload
            return installed.Publish(
                k="publish", topic=step.topic, payload=payload, retain=step.retain
            )
        case written.HttpStep():
            return installed.Http(
                k="http",
                method=step.method,
                url=step.url,
                headers=step.headers,
                query=step.query,
                body=step.body,
            )
        case _:
            assert_never(step)
