"""The gateway's own resources, as the API shows them."""

import difflib
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Annotated, Generic, Literal, TypeVar, get_args

from pydantic import AfterValidator, Field, StringConstraints

from hearthbeat_gateway.permissions import GRANTS, Need, Role
from hearthbeat_model.document import Document, Name, Text, Word

_Item = TypeVar("_Item")


class Listing(Document, Generic[_Item]):
    items: Sequence[_Item]
    """This page's items."""
    next_page_token: str
    """Send it as `pageToken` for the next page. Empty on the last."""


class User(Document):
    id: str
    email: str
    """The address that they sign in with."""
    staff: bool
    """They may reach every home, and the routes for staff."""
    has_password: bool = Field(description="If so, changing it or the address needs it.")
    email_confirmed: bool = Field(
        description="Staff, a mailed link or the sign-in provider showed the address to be theirs."
    )
    disabled: bool = Field(description="Staff have shut the account out.")


class Member(Document):
    user_id: str
    """Their account."""
    email: str
    """Their account's address."""
    role: Role
    """What they may do in the home."""


@cache
def _zones() -> dict[str, str]:
    names = resources.files("tzdata").joinpath("zones").read_text().split()
    return {name.lower(): name for name in names}


def _zone(text: str) -> str:
    key = text.lower().replace(" ", "_")
    if key not in _zones():
        near = difflib.get_close_matches(key, _zones(), 1) or ["europe/london"]
        raise ValueError(f"must be an IANA time zone, such as {_zones()[near[0]]}")
    return _zones()[key]


TimeZone = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=64),
    AfterValidator(_zone),
    Field(examples=["Europe/London"]),
]
Latitude = Annotated[float, Field(ge=-90, le=90, strict=True)]
Longitude = Annotated[float, Field(ge=-180, le=180, strict=True)]


class Hosting(Word):
    HOSTED = "hosted"
    SELF_HOSTED = "self_hosted"


class NewProperty(Document):
    name: Name
    time_zone: TimeZone
    """An IANA name, such as `Europe/London`. Routines' times are in it."""
    latitude: Latitude
    """Degrees north, for sunrise, sunset and who is home."""
    longitude: Longitude
    """Degrees east."""
    place_guessed: bool = Field(
        False, description="The console then asks for the place. A new position ends it."
    )
    address: Text | None = None
    """The street address, which staff can search by."""
    hosting: Hosting = Hosting.HOSTED
    """Whose report of a hub's `voice` shows: the hub's if `hosted`, and otherwise its relay's."""


class PropertyPatch(Document):
    name: Name | None = None
    time_zone: TimeZone | None = None
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    address: Text | None = Field(None, description="The street address. Null removes it.")
    hosting: Hosting | None = None


Right = Literal[Need.VIEW, Need.CONTROL, Need.MANAGE, Need.OWNER]


class Access(Document):
    """What the caller may do in a home, in the words of each operation's `x-needs`."""

    role: Role | None
    """The caller's role, if they are a member."""
    may: Sequence[Right]
    """The caller's rights."""

    @classmethod
    def of(cls, role: Role | None) -> "Access":
        rights = GRANTS[role] if role else ()
        return cls(role=role, may=[right for right in get_args(Right) if right in rights])


class Property(NewProperty):
    id: str
    role: Role = Field(description="The caller's. Staff act as owners.")
    may: Sequence[Right] = Field(description="What that role allows, as in `x-needs`.")


class PropertyOrder(Word):
    CREATED = "created"
    NAME = "name"


class Environment(Word):
    DEV = "dev"
    LIVE = "live"


class AppCredentials(Document):
    app_id: str
    """The user name for HTTP Basic."""
    secret: str = Field(description="Shown once, and stored only as a hash.")


class DeveloperApp(Document):
    id: str
    name: str
    sandbox_property_id: str
    """The home that its DEV credentials reach."""


class CreatedApp(DeveloperApp):
    dev: AppCredentials
    """Credentials that reach only its sandbox."""
    live: AppCredentials
    """Credentials that reach its own things in the homes that installed it."""


class Connector(Document):
    developer_app_id: str
    """The app that it belongs to."""
    name: str


class ConnectedProperty(Document):
    id: str
    name: str
