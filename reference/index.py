"""Every page of the reference, and the page that lists them."""

from reference import commands, fields, http_api, metrics, reasons, routines, variables
from reference.markdown import Page
from reference.shapes import Shapes


def all_pages() -> list[Page]:
    shapes = Shapes()
    pages = [
        http_api.handlers_page(shapes),
        http_api.resources_page(shapes),
        routines.page(shapes),
        fields.page(),
        reasons.page(),
        commands.page(),
        variables.page(),
        metrics.page(),
    ]
    index = Page("README.md", "Reference", "These pages are for looking things up.")
    index.table(["Page", "Holds"], [[f"[{it.title}]({it.file})", it.summary] for it in pages])
    index.add(
        "`make reference` writes them from the code. To change an entry, edit the docstring, "
        "`description`, `help` or protobuf comment where it is declared. A test fails if a page is "
        "out of date or an entry has no description."
    )
    return [index, *pages]
