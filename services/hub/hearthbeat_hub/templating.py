"""Works out routines' templates so that none can stall or swell the hub.

A cheap template, which most are, runs in the hub's process. The rest run in `template_worker`.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta

from pydantic import JsonValue

from hearthbeat_hub.template_worker import Dialect, Worker, worker
from hearthbeat_model import template_engine
from hearthbeat_model.template_engine import Escape, TemplateFault, Unknown, is_cheap

CPU_FOR_A_TEMPLATE = timedelta(milliseconds=50)
# How long a template that hit its limits is refused. It is then tried again, since only one input
# may have been the cause.
REST_AFTER_A_RUNAWAY = timedelta(minutes=1)


class Templates:
    def __init__(self, worker: Worker, clock: Callable[[], float]) -> None:
        self._worker, self._clock = worker, clock
        self._resting_until: dict[str, float] = {}

    def prepare(self, sources: Iterable[str]) -> None:
        """Loads what these templates will need, so that no run has to wait for it."""
        if sources := list(sources):
            template_engine.render("{{ 1 }}", {})
        if not all(map(is_cheap, sources)):
            self._worker.start()

    def render(
        self, source: str, variables: Mapping[str, JsonValue], escape: Escape = Escape.NONE
    ) -> JsonValue:
        if is_cheap(source):
            return template_engine.render(source, variables, escape)
        now = self._clock()
        self._resting_until = {it: end for it, end in self._resting_until.items() if end > now}
        if source in self._resting_until:
            raise TemplateFault("the template took too much work a moment ago", runaway=True)
        seconds = CPU_FOR_A_TEMPLATE.total_seconds()
        answer = self._worker.ask(Dialect.ROUTINE, source, variables, seconds, escape.name)
        if answer is None or answer.runaway:
            self._resting_until[source] = now + REST_AFTER_A_RUNAWAY.total_seconds()
        if answer is None:
            raise TemplateFault("the template takes too much time or memory", runaway=True)
        if answer.fault is not None:
            raise TemplateFault(answer.fault, runaway=answer.runaway)
        if answer.unknown is not None:
            raise Unknown(answer.unknown)
        result: JsonValue = answer.result
        return result


_templates = Templates(worker, time.monotonic)
prepare, render = _templates.prepare, _templates.render
