"""The enums of a routine: operators, days, modes and its other fixed words."""

from typing import Self

from hearthbeat_model.document import Word

_DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Operator(Word):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"

    @property
    def ordered(self) -> bool:
        return self not in (Operator.EQ, Operator.NE)


class Day(Word):
    """In the order of `date.weekday()`."""

    MON = "mon"
    TUE = "tue"
    WED = "wed"
    THU = "thu"
    FRI = "fri"
    SAT = "sat"
    SUN = "sun"

    @property
    def full_name(self) -> str:
        return _DAY_NAMES[list(Day).index(self)]

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        typed = str(value).strip().removesuffix(".").capitalize()
        return next(
            (day for day in cls if len(typed) > 2 and day.full_name.startswith(typed)), None
        )


class SunEvent(Word):
    SUNRISE = "sunrise"
    SUNSET = "sunset"


class SunPosition(Word):
    UP = "up"
    DOWN = "down"


class PresenceSource(Word):
    SENSORS = "sensors"
    PHONE = "phone"


class Occupancy(Word):
    OCCUPIED = "occupied"
    VACANT = "vacant"


class MusicAction(Word):
    PLAY = "play"
    PAUSE = "pause"


class SecurityMode(Word):
    HOME = "home"
    AWAY = "away"
    OFF = "off"


class Origin(Word):
    APP = "app"
    REMOTE_CELL = "remote_cell"
    MODEL = "model"


class RunsIn(Word):
    LOCAL = "local"
    CLOUD = "cloud"


class NotExecutable(Word):
    PHONE_PRESENCE = "phone_presence"
    CLOUD_STATE = "cloud_state"
    SECURITY_CONSENT = "security_consent"
    OWNER_NEEDED = "owner_needed"
    MISSING_THING = "missing_thing"
    HUB_TOO_OLD = "hub_too_old"
    TOO_LARGE = "too_large"
    NO_HUB = "no_hub"
    AWAITING_RECEIPT = "awaiting_receipt"


class Reachability(Word):
    OFFLINE = "offline"
    ONLINE = "online"


class WhenRunning(Word):
    QUEUE = "queue"
    RESTART = "restart"
    IGNORE = "ignore"
    PARALLEL = "parallel"


class IfRunning(Word):
    IGNORE = "ignore"
    RESTART = "restart"


class OnTimeout(Word):
    CONTINUE = "continue"
    STOP = "stop"


class Priority(Word):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


class HttpMethod(Word):
    GET = "get"
    POST = "post"
    PUT = "put"
    PATCH = "patch"
    DELETE = "delete"
