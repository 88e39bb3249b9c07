"""The page of metrics. They are read from the source, since OpenTelemetry keeps no list."""

import ast
import inspect
from collections.abc import Iterator

from opentelemetry.metrics import Meter

from reference import descriptions
from reference.markdown import Page, code


def page() -> Page:
    page = Page("metrics.md", "Metrics", "The OpenTelemetry metrics that the services export.")
    page.table(
        ["Metric", "Kind", "Unit", "Meaning"],
        (
            [code(name), kind, unit, page.described(name, description)]
            for name, kind, unit, description in sorted(_instruments())
        ),
    )
    return page


def _instruments() -> Iterator[tuple[str, str, str, str]]:
    for _, source in descriptions.modules_with("get_meter("):
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Call(func=ast.Attribute(attr=method)) if method.startswith(
                    "create_"
                ) and hasattr(Meter, method):
                    keywords = {str(it.arg): it.value for it in node.keywords}
                    bound = inspect.signature(getattr(Meter, method)).bind(
                        None, *node.args, **keywords
                    )
                    name, unit, description = (
                        ast.literal_eval(bound.arguments.get(it, "''"))
                        for it in ("name", "unit", "description")
                    )
                    yield name, method.rpartition("_")[2], unit, description
