"""A Shelly announces nothing. What it answers about itself is kept in place of an announcement."""

from typing import Annotated

from pydantic import BaseModel, Field

Few = Field(max_length=256)


class Setup(BaseModel):
    """The part of a component's configuration that the hub uses."""

    name: str | None = None
    type: str | None = None
    ct_range: tuple[int, int] | None = None


class Description(BaseModel):
    mac: str = ""
    id: str = ""
    """Such as `shellyplus1pm-a8032ab12345`."""
    name: str | None = None
    sleepy: bool = False
    notifies: bool = True
    lights: Annotated[list[int], Few] = []
    """The switches that the household has said are lights."""
    components: Annotated[dict[str, list[str]], Few] = {}
    """Each component, such as `switch:0`, with the keys of its status."""
    setups: Annotated[dict[str, Setup], Few] = {}
