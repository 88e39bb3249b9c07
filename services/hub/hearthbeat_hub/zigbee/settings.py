"""Zigbee2MQTT's settings in `bridge/info`, as far as they change what its messages mean."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator

from hearthbeat_hub.zigbee.codecs import number

# Zigbee2MQTT does not check `device_options`, and its web page stores "" for an emptied field.
Seconds = Annotated[float, BeforeValidator(lambda raw: max(number(raw) or 0, 0))]
Patterns = Annotated[
    tuple[str, ...], BeforeValidator(lambda raw: map(str, raw) if isinstance(raw, list) else ())
]


class Options(BaseModel):
    """The options of a device or a group. The patterns match whole property names."""

    optimistic: Annotated[bool, BeforeValidator(bool)] = True
    transition: Seconds = 0
    debounce: Seconds = 0
    throttle: Seconds = 0
    filtered_attributes: Patterns = ()
    filtered_cache: Patterns = ()
    filtered_optimistic: Patterns = ()

    def over(self, general: Self) -> Self:
        if not self.model_fields_set:
            return general
        return general.model_copy(update=self.model_dump(exclude_unset=True))

    def hides(self, name: str) -> bool:
        return _any_matches(self.filtered_attributes, name)

    def forgets(self, name: str) -> bool:
        return _any_matches(self.filtered_cache, name)

    def assumes(self, name: str) -> bool:
        return self.optimistic and not _any_matches(self.filtered_optimistic, name)


class Advanced(BaseModel):
    cache_state: bool = True
    output: str = "json"
    log_level: str = "info"
    adapter_concurrent: int | None = None


class Frontend(BaseModel):
    enabled: bool = False


def _as_in_version_2(frontend: object) -> object:
    return (
        {"enabled": True} | frontend if isinstance(frontend, dict) else {"enabled": bool(frontend)}
    )


class Settings(BaseModel):
    """Whatever is not stated has Zigbee2MQTT's default. No secret is among these settings."""

    advanced: Advanced = Advanced()
    frontend: Annotated[Frontend, BeforeValidator(_as_in_version_2)] = Frontend()
    device_options: Options = Options()
    devices: dict[str, Options] = {}
    groups: dict[str, Options] = {}

    def of_device(self, ieee: str) -> Options:
        own = self.devices.get(ieee)
        return own.over(self.device_options) if own else self.device_options

    def of_group(self, id: int) -> Options:
        return self.groups.get(str(id)) or Options()


class Info(BaseModel):
    version: str = ""
    config: Settings = Settings()


def _any_matches(patterns: Sequence[str], name: str) -> bool:
    for pattern in patterns:
        # JavaScript has a few patterns that Python lacks.
        with suppress(re.error):
            if re.search(f"^{pattern}$", name):
                return True
    return False
