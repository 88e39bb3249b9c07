"""A Tasmota device's `config` announcement, with its abbreviated keys spelled out."""

from typing import Annotated

from pydantic import BaseModel, Field

from hearthbeat_model.home_topics import is_topic

_Few = Field(max_length=64)


class Config(BaseModel):
    mac: str
    name: str = Field("", alias="dn")
    names: Annotated[list[str | None], _Few] = Field([], alias="fn")
    host: str = Field("", alias="hn")
    model: str = Field("", alias="md")
    topic: str = Field(alias="t")
    full_topic: str = Field(alias="ft")
    prefixes: tuple[str, str, str] = Field(alias="tp")
    online: str = Field("Online", alias="onln")
    offline: str = Field("Offline", alias="ofln")
    words: tuple[str, str, str, str] = Field(alias="state")
    """The device's words for off, on, toggle and hold."""
    relays: Annotated[list[int], _Few] = Field([], alias="rl")
    switch_modes: Annotated[list[int], _Few] = Field([], alias="swc")
    switch_names: Annotated[list[str | None], _Few] = Field([], alias="swn")
    buttons: Annotated[list[int], _Few] = Field([], alias="btn")
    options: dict[int, int] = Field({}, alias="so")
    """`SetOption`, by its number."""
    light_type: int = Field(0, alias="lt_st")
    linked: bool = Field(True, alias="lk")
    """The colour and white channels are one light."""
    is_tuya: bool = Field(False, alias="ty")
    is_fan: bool = Field(False, alias="if")
    has_battery: bool = Field(False, alias="bat")
    deep_sleep: bool = Field(False, alias="dslp")
    shutter_options: list[int] = Field([], alias="sho")
    shutter_tilts: list[tuple[int, int, int]] = Field([], alias="sht")

    def base(self, prefix: int) -> str:
        full = self.full_topic
        if prefix == 0 and "%prefix%" not in full:
            full += "/%prefix%"
        full = full.replace("%prefix%", self.prefixes[prefix]).replace("%topic%", self.topic)
        full = full.replace("%hostname%", self.host).replace("%id%", self.mac)
        if not is_topic(base := full.replace("//", "/").removesuffix("/") + "/"):
            raise ValueError("its full topic is not one that the hub can use")
        return base
