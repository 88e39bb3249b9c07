"""A cron expression, as an `every` trigger takes it."""

from datetime import UTC, datetime
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, StringConstraints

_ANY_MOMENT = datetime(2024, 1, 1, tzinfo=UTC)


def _checked(typed: str) -> str:
    expression = " ".join(typed.split())
    if len(expression.split()) != 5:
        raise ValueError("must have five parts: minute, hour, day, month and day of the week")
    try:
        CronSim(expression, _ANY_MOMENT)
    except CronSimError as error:
        raise ValueError(f"must be a cron expression ({str(error).lower()})") from None
    return expression


Cron = Annotated[
    str,
    StringConstraints(max_length=200),
    AfterValidator(_checked),
    Field(examples=["0 9 * * MON"]),
]
