"""The page of the services' environment variables."""

import re
from collections.abc import Collection
from importlib import import_module

from pydantic_settings import BaseSettings

from hearthbeat_chassis.settings import ServiceSettings
from hearthbeat_cli.operating.service_names import Service
from reference import descriptions
from reference.markdown import Page, code
from reference.type_words import default_words, type_words


def page() -> Page:
    page = Page(
        "variables.md",
        "Environment variables",
        "The `HEARTHBEAT_*` variables of the four services, with their defaults.",
    )
    page.add(
        "`hearthbeat up` supplies the required ones, and `hearthbeat serve` does not. The hub's, "
        "the relay's and the connector's variables are beside [their options](commands.md)."
    )
    page.heading("Every service")
    _write_settings(page, ServiceSettings, ())
    for service in Service:
        page.heading(service.title())
        settings = import_module(f"hearthbeat_{service}.settings").Settings
        _write_settings(page, settings, ServiceSettings.model_fields)
    page.heading("Others")
    page.table(
        ["Variable", "Meaning"],
        (
            [code(variable), page.described(variable, descriptions.of_constant(module, name))]
            for module, source in descriptions.modules_with('_VARIABLE = "HEARTHBEAT_')
            for name, variable in re.findall(r'^(\w+_VARIABLE) = "(HEARTHBEAT_\w+)"', source, re.M)
        ),
    )
    return page


def _write_settings(page: Page, settings: type[BaseSettings], skip: Collection[str]) -> None:
    schema = settings.model_json_schema()
    page.table(
        ["Variable", "Type", "Default", "Meaning"],
        (
            [
                code(f"{settings.model_config['env_prefix']}{name.upper()}"),
                type_words(field, lambda _: None),
                default_words(field, required=name in schema["required"]),
                page.described(name, descriptions.of_field(settings, name)),
            ]
            for name, field in schema["properties"].items()
            if name not in skip
        ),
    )
