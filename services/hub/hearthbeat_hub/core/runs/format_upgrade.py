"""Converts the runs in a hub's file of format 1 to today's form, once, as the hub starts.

That format laid a routine's steps flat, kept a result for every action from the start, and counted
progress as a position among the flat steps.
"""

import json
from collections.abc import Iterator
from typing import Any

from hearthbeat_hub.core.delivery.connector_effects import READY
from hearthbeat_hub.core.platform.installer import SET
from hearthbeat_hub.core.runs.plan import ANNOUNCEMENT, TOP, Plan, block_of
from hearthbeat_hub.core.runs.record import (
    ActionRecord,
    Frame,
    RunPosition,
    RunRecord,
    TraceRecord,
    WaitKind,
    WaitRecord,
)
from hearthbeat_hub.core.triggers.occasion import Occasion
from hearthbeat_hub.core.turn import Stored
from hearthbeat_model.run import Cause, RunStatus, StepOutcome

_Json = dict[str, Any]
_KEPT = ("id", "occasion", "thingId", "status", "reason", "condition", "startedAt", "finishedAt")


def upgraded(stored: Stored) -> dict[str, bytes | None]:
    """The records to save in place of those in the former format. None deletes."""
    changes: dict[str, bytes | None] = {}
    for key, data in stored.items():
        kind, _, id = key.partition("/")
        if kind == "run" and "nextStep" in (run := json.loads(data)):
            plan, record = _Run(json.loads(stored[f"plan/{id}"]), run, stored).converted()
        elif kind == "announcement":
            plan, record = _announcement(id, json.loads(data))
            changes[key] = None
        else:
            continue
        changes |= {f"plan/{id}": plan.encoded, f"run/{id}": record.encode()}
    return changes


def _announcement(id: str, old: _Json) -> tuple[Plan, RunRecord]:
    things = [[thing, None] for thing in (old["machine"], *old["speakers"])]
    ready = {"t": list(range(1, len(things))), "text": old["text"]}
    step = {"k": "thing", "w": [[[0], {}]], "ready": ready}
    routine = {"id": old["routineId"], "v": 0, "do": [step]}
    plan = Plan.model_validate({"routines": [routine], "things": dict(enumerate(things))})
    watched = ActionRecord(thing_id=old["machine"], sent=True, continues=True)
    return plan, RunRecord(
        id=id,
        occasion=Occasion(cause=Cause.MANUAL, due=old["since"]),
        position=RunPosition(
            frames=[Frame(block=f"{TOP}[0].{ANNOUNCEMENT}")],
            wait=WaitRecord(awaited=WaitKind.READINESS, until=old["since"] + READY),
        ),
        trace=[TraceRecord(path=f"{TOP}[0]", at=old["since"], actions=(watched,))],
        status=RunStatus.RUNNING,
        aside_of=old["runId"],
    )


class _Run:
    def __init__(self, plan: _Json, run: _Json, stored: Stored) -> None:
        self._installed = {
            it["id"]: it for it in json.loads(stored.get(SET, b"{}")).get("routines", ())
        }
        self._plan, self._run = plan, run
        self._things: dict[tuple[str, str | None], int] = {}
        self._nested: dict[str, _Json] = {}
        self._trace: list[TraceRecord] = []
        self._frames: list[Frame] = []

    def converted(self) -> tuple[Plan, RunRecord]:
        old, run = self._plan, self._run
        routine = self._routine(old["routineId"], old["only"], 0, len(old["steps"]), TOP, True)
        routine |= {"v": old["version"], "enabled": old["enabled"], "urgent": old["urgent"]}
        things = {number: thing for thing, number in self._things.items()}
        plan = Plan.model_validate(
            {"routines": [routine, *self._nested.values()], "things": things}
        )
        until = run.get("waitUntil")
        wait = None if until is None else WaitRecord(awaited=WaitKind.TIME, until=until)
        position = RunPosition(frames=self._frames, wait=wait, late=run["late"])
        parts = {key: run.get(key) for key in _KEPT} | {"position": position, "trace": self._trace}
        return plan, RunRecord.model_validate(parts)

    def _routine(
        self, id: str, only: list[_Json], start: int, end: int, block: str, entered: bool
    ) -> _Json:
        flat, next_step = self._plan["steps"], self._run["nextStep"]
        frame = Frame(block=block)
        if entered and next_step <= end:
            self._frames.append(frame)
        steps: list[_Json] = []
        loud = False
        while start < end:
            old, path = flat[start], f"{block}[{len(steps)}]"
            reached = entered and (start < next_step or self._run.get("finishedAt") is not None)
            # A step that waits for a coffee machine is now spelled out as three.
            frame.next += reached * (3 if old["kind"] == "brew" else 1)
            if old["kind"] == "enter":
                child = old.get("routineId") or self._called_by(id, len(steps))
                steps.append(self._nest(start, child, path, reached))
                start = old["end"]
                continue
            steps.append(self._step(old, top=block == TOP))
            loud |= not old["quietJam"] and any(map(_only_locks, self._actions(old)))
            if reached:
                self._trace.append(self._entry(old, path))
            start += 1
        conditions = [self._condition(it) for it in only]
        return {
            "id": id,
            "v": 0,
            "only": conditions,
            "do": steps,
            "origin": "model" if loud else "app",
        }

    def _called_by(self, parent: str, position: int) -> str | None:
        """The first release's plans lack a nested routine's id, which its installed set has."""
        steps = self._installed.get(parent, {}).get("do", [])[position : position + 1]
        return next((step["id"] for step in steps if step["k"] == "routine"), None)

    def _nest(self, position: int, id: str | None, path: str, reached: bool) -> _Json:
        old, run = self._plan["steps"][position], self._run
        outcomes = run["outcomes"][slice(*old["actions"])]
        by_outcomes = old["index"] in run["stepsSkipped"] and all(it["skipped"] for it in outcomes)
        skipped = position in run["entriesSkipped"] if "entriesSkipped" in run else by_outcomes
        if reached:
            outcome = StepOutcome.SKIPPED if skipped else StepOutcome.ENTERED
            self._trace.append(TraceRecord(path=path, at=self._started(old), outcome=outcome))
        block = block_of(path) if id else f"{path}.then"
        child = self._routine(
            id or "", old["only"], position + 1, old["end"], block, reached and not skipped
        )
        # The parent has been edited since, so the nested routine's id is lost. An `if` step behaves
        # the same.
        if not id:
            return {"k": "if", "only": child["only"], "then": child["do"]}
        self._nested[id] = child
        return {"k": "routine", "id": id}

    def _step(self, old: _Json, *, top: bool) -> _Json:
        kind, actions = old["kind"], self._actions(old)
        if kind == "wait":
            return {"k": kind, "s": old["seconds"]}
        if kind == "notify":
            return {"k": kind, "text": old["text"]}
        written = self._plan["kinds"][old["index"]] if top else "thing"
        if operation := next((it["operation"] for it in actions if "operation" in it), None):
            return {"k": operation["kind"], "t": list(self._numbers(actions)), "op": operation}
        if written in ("music", "security"):
            nothing = {"music": {"action": "pause"}, "security": {"mode": "home"}}[written]
            return {"k": written, "t": [], "op": {"kind": written, **nothing}}
        writes = [it for it in actions if "set" in it]
        step: _Json = {
            "k": written,
            "w": [[list(self._numbers([it])), it["set"]] for it in writes],
            "transitionSeconds": next((it["fade"] for it in writes if "fade" in it), None),
            "confirm": kind == "confirm",
        }
        if kind == "brew" or "speakers" in old:
            speakers = actions[1:] or [{"thingId": id} for id in old.get("speakers", ())]
            voices = list(self._numbers(speakers))
            step["ready"] = {"t": voices, "text": old["text"], "wait": kind == "brew"}
        return step

    def _entry(self, old: _Json, path: str) -> TraceRecord:
        outcomes = self._run["outcomes"][slice(*old["actions"])]
        actions = (
            {**it, "thingId": planned.get("thingId"), "set": it.get("set") or planned.get("set")}
            for planned, it in zip(self._actions(old), outcomes, strict=True)
        )
        return TraceRecord.model_validate(
            {"path": path, "at": self._started(old), "actions": [*actions]}
        )

    def _started(self, old: _Json) -> float | None:
        return dict(enumerate(self._run["stepsStarted"])).get(old["index"])

    def _actions(self, old: _Json) -> list[_Json]:
        return list(self._plan["actions"][slice(*old["actions"])])

    def _condition(self, old: _Json) -> _Json:
        if old["k"] != "state":
            return old
        numbers = list(self._numbers([{"thingId": "", "address": it} for it in old["addresses"]]))
        if len(numbers) == 1:
            return {**old, "t": numbers[0]}
        return {"k": "presence", "t": numbers, "occupied": old["value"], "hold": old["hold"]}

    def _numbers(self, actions: list[_Json]) -> Iterator[int]:
        for action in (it for it in actions if "thingId" in it):
            thing = action["thingId"], action.get("address")
            yield self._things.setdefault(thing, len(self._things))


def _only_locks(action: _Json) -> bool:
    return list(action.get("set", ())) == ["lock.locked"]
