"""The pages of the HTTP API: its handlers, and what they take and answer."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib import import_module
from types import UnionType

from sse_starlette import EventSourceResponse

from hearthbeat_gateway.permissions import APPLICATION, DEVELOPER, GRANTS, Need
from hearthbeat_gateway.web.app import HANDLERS
from reference import descriptions
from reference.markdown import Page, code, prose
from reference.shapes import RESOURCES_FILE, Shapes


def handlers_page(shapes: Shapes) -> Page:
    page = Page(
        "routes.md",
        "HTTP routes",
        "Every route of the application API and the Developer gateway, and who may call it.",
    )
    page.add("Under *Takes*, `?` marks the query string, and anything else is the JSON body.")
    page.heading("Who may call")
    page.table(
        ["Needs", "Meaning", "Roles that have it"],
        (
            [code(need), page.described(need, meaning), ", ".join(_roles_with(need))]
            for need, meaning in descriptions.of_words(Need).items()
        ),
    )
    page.heading("Application API")
    by_module: dict[str, dict[str, Need]] = defaultdict(dict)
    for key, need in APPLICATION.items():
        by_module[HANDLERS[key].function.__module__][key] = need
    for module, needs in sorted(by_module.items()):
        page.heading(module.rpartition(".")[2].replace("_", " ").capitalize(), 3)
        page.add(prose((import_module(module).__doc__ or "").partition("\n\n")[0]))
        _write_handlers(page, needs, shapes)
    page.heading("Developer gateway")
    _write_handlers(page, DEVELOPER, shapes)
    return page


def resources_page(shapes: Shapes) -> Page:
    page = Page(RESOURCES_FILE, "Resources", "The fields of every query, request body and answer.")
    page.add(
        "A *page* is `{items, nextPageToken}`, and its token is empty on the last one. A "
        "*timestamp* is RFC 3339. The limits of text are in characters."
    )
    handlers = shapes.of_handlers.values()
    inputs = shapes.reached_from(*(it[part] for it in handlers for part in ("query", "body")))
    answers = shapes.reached_from(shapes.problem, *(it["return"] for it in handlers))
    for title, names in (("Answers", answers - inputs), ("Queries and bodies", inputs)):
        page.heading(title)
        for name in sorted(names - shapes.in_routines):
            shapes.write_section(page, name, 3, is_input=name in inputs)
    return page


def _roles_with(need: str) -> Iterable[str]:
    return (role for role, granted in GRANTS.items() if need in granted)


def _write_handlers(page: Page, needs: Mapping[str, Need], shapes: Shapes) -> None:
    rows = []
    for key, need in needs.items():
        handler = HANDLERS[key]
        query, body, answer = (
            shapes.words(it, page.file) if it else "" for it in shapes.of_handlers[key].values()
        )
        if isinstance(handler.types["return"], UnionType):
            answer += " or CSV"
        elif handler.types["return"] is EventSourceResponse:
            answer = "event stream"
        takes = ", ".join(filter(None, [query and f"?{query}", body]))
        does = page.described(key, inspect.getdoc(handler.function))
        rows.append([code(key), need, does, takes, f"{handler.status.value} {answer}".strip()])
    page.table(["Route", "Needs", "Does", "Takes", "Answers"], rows)
