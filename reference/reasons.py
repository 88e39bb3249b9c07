"""The page of fixed words: problems, statuses, reasons, results and kinds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib import import_module

from hearthbeat.common.v1 import common_pb2 as common
from hearthbeat.ingest.v1 import ingest_pb2 as ingest
from hearthbeat.liveness.v1 import liveness_pb2 as liveness
from hearthbeat_chassis.errors import ProblemType
from hearthbeat_gateway.webhooks import documents as webhooks
from hearthbeat_ingest.core import access, mishaps
from hearthbeat_ingest.core import status as device_status
from hearthbeat_liveness.core import attention, route
from hearthbeat_liveness.core import status as thing_status
from hearthbeat_model import reasons, run
from hearthbeat_model.rehearsal_messages import HoleReason
from hearthbeat_model.state import ReadOutcome
from hearthbeat_routines.core import refusals
from hearthbeat_routines.core.lowering.finder import Lack
from hearthbeat_routines.core.warning_reasons import WarningReason
from hearthbeat_routines.errors import to_problem
from reference.descriptions import modules_with, of_constant, of_words
from reference.markdown import Page, code


def page() -> Page:
    page = Page(
        "reasons.md",
        "Reasons and statuses",
        "Every API problem, status, reason and result, and the kinds of notification and event.",
    )
    page.add("Where the text is what a person is shown, a word in ‹ › stands for the particulars.")
    page.heading("API problems")
    page.add("A known path with the wrong method is 405 `method_not_allowed`.")
    page.table(
        ["Status", "Reason", "Meaning"],
        (
            [str(status), code(reason), page.described(reason, meaning)]
            for (status, reason), meaning in sorted(_problems().items())
        ),
    )
    for chapter, sections in _words().items():
        page.heading(chapter)
        for title, words in sections.items():
            page.heading(title, 3)
            page.table(
                ["Word", "Meaning"],
                ([code(word), page.described(word, said)] for word, said in words.items()),
            )
    return page


def _words() -> Mapping[str, Mapping[str, Mapping[str, str]]]:
    of_things = {it: said for it, said in reasons.OF_THINGS.items() if it not in reasons.OF_HUBS}
    return {
        "Devices and things": {
            "Statuses": of_words(common.Status.DESCRIPTOR),
            "Kinds of device": of_words(ingest.DeviceKind.DESCRIPTOR),
            "Why a device has its status": of_words(device_status.StatusReason),
            "Why a connection was refused": of_words(access.Refusal),
            "Why a thing has its status": {
                word: said and f"{code(thing_status.StatusReason(word).status)}: {said}"
                for word, said in of_words(thing_status.StatusReason).items()
            },
            "Results of a refresh": of_words(liveness.CheckResult.DESCRIPTOR),
            "Outcomes of a connector's job": of_words(ReadOutcome),
        },
        "What needs attention": {
            "Severities": of_words(common.Severity.DESCRIPTOR),
            "A thing's troubles": of_words(attention.FindingReason),
            "A device's troubles": of_words(mishaps.Mishap)
            | of_words(mishaps.OtherTrouble)
            | {route.THINGS_LEFT_OUT: of_constant(route.__name__, "THINGS_LEFT_OUT")},
            "A hub's troubles": _sentences(reasons.OF_HUBS),
            "Why a routine cannot run": _sentences(reasons.OF_ROUTINES),
            "A routine's warnings": of_words(WarningReason) | of_words(Lack),
        },
        "Runs and commands": {
            "Causes of a run": of_words(run.Cause),
            "Statuses of a run": of_words(run.RunStatus),
            "Why a run ended or never began": _sentences(reasons.OF_RUNS),
            "Outcomes of a step": of_words(run.StepOutcome),
            "Why a step failed": _sentences(reasons.OF_STEPS),
            "Results of an action or a command": of_words(run.ActionResult),
            "Why an action, a command or a check went wrong": _sentences(of_things),
            "Agreement of a shadow run": of_words(run.Agreement),
            "Holes in a rehearsal": of_words(HoleReason),
        },
        "Notifications and webhooks": {
            "Kinds of notification": of_words(common.NotificationKind.DESCRIPTOR),
            "Kinds of webhook event": of_words(webhooks.EventKind),
            "Statuses of a webhook": of_words(webhooks.WebhookStatus),
            "States of a delivery": of_words(webhooks.DeliveryState),
        },
    }


def _sentences(templates: Mapping[str, str]) -> dict[str, str]:
    return {reason: _with_blanks(template) for reason, template in sorted(templates.items())}


def _with_blanks(template: str) -> str:
    """Shows each `{name}` as ‹name›. Empty if the template is nothing but one placeholder."""
    return "" if re.fullmatch(r"{\w+}", template) else re.sub(r"{(\w+).*?}", r"‹\1›", template)


def _problems() -> dict[tuple[int, str], str]:
    """A reason is described by its declarations' docstrings, or else by their messages."""
    docstrings: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
    messages: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
    for problem, docstring in _declared_problems():
        key = (problem.kind.value, problem.reason)
        docstrings[key][docstring] = messages[key][_with_blanks(problem.template)] = None
    return {
        key: " ".join(filter(None, docstrings[key])) or " Or: ".join(filter(None, said))
        for key, said in messages.items()
    }


def _declared_problems() -> Iterator[tuple[ProblemType, str]]:
    for module, _ in modules_with("ProblemType("):
        for name, value in vars(import_module(module)).items():
            for each in value.values() if isinstance(value, dict) else [value]:
                if isinstance(each, ProblemType):
                    yield each, of_constant(module, name)
    for reason, docstring in of_words(refusals.RefusalReason).items():
        kind = to_problem(refusals.Refused(refusals.RefusalReason(reason), "", "")).kind
        yield ProblemType(kind, reason, ""), docstring
