"""A forecast file: how demand grows and varies, month by month."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from fleetplan_models.base import Model, Name, Positive, as_decimal
from fleetplan_models.commitments import SomeMonths
from fleetplan_models.edits.edit import Edit
from fleetplan_models.edits.workloads import WorkloadMatch
from fleetplan_models.fleet import Format
from fleetplan_models.goals import WrittenRank
from fleetplan_models.limits import FORMAT, MAX_EDITS, MAX_FUTURES, MAX_PERIODS
from fleetplan_models.machine import HOURS_PER_MONTH

HOURS_PER_DAY = 24
Edits = Annotated[tuple[Edit, ...], Field(max_length=MAX_EDITS)]


def _is_share(growth: Decimal) -> Decimal:
    if not (growth.is_finite() and -1 <= growth <= 1):
        raise ValueError("should be a share from -1 to 1, as in 0.06 for 6%")
    return growth


class Growth(WorkloadMatch):
    """The share by which some workloads' counts grow each month. It compounds from month 2."""

    per_month: Annotated[
        Decimal, BeforeValidator(lambda value: _is_share(as_decimal(value)), json_schema_input_type=float)
    ]


class Profile(Model):
    """Some hours of every ordinary day."""

    name: Name
    hours: Annotated[Positive, Field(le=HOURS_PER_DAY)]
    edits: Edits = ()


class DemandEvent(Model):
    """A change for some hours of one month, or with no `hours`, from that month on."""

    name: Name
    month: SomeMonths
    hours: Annotated[Positive, Field(le=HOURS_PER_MONTH)] | None = None
    edits: Edits = ()


Growths = Annotated[tuple[Growth, ...], Field(max_length=MAX_EDITS)]
Events = Annotated[tuple[DemandEvent, ...], Field(max_length=MAX_PERIODS)]


class Future(Model):
    """One way in which things may go. What it gives takes the place of the file's own."""

    name: Name
    weight: Positive = Decimal(1)
    growth: Growths | None = None
    events: Events | None = None
    demand: Name | None = None


class ForecastFile(Model):
    """The keys of a forecast file. Paths start from its folder."""

    format: Format = FORMAT
    fleet: Name | None = None
    title: Name | None = None
    months: SomeMonths = 12
    goals: tuple[WrittenRank, ...] | None = None
    growth: Growths = ()
    # A CSV file of demand by month.
    demand: Name | None = None
    profiles: Annotated[tuple[Profile, ...], Field(max_length=HOURS_PER_DAY)] = ()
    events: Events = ()
    futures: Annotated[tuple[Future, ...], Field(max_length=MAX_FUTURES)] = ()

    @model_validator(mode="after")
    def _whole_days(self) -> Self:
        hours = sum((profile.hours for profile in self.profiles), Decimal(0))
        if self.profiles and hours != HOURS_PER_DAY:
            raise ValueError(f"the hours of the profiles add up to {hours}, and should make a day of {HOURS_PER_DAY}")
        return self


# The keys that no fleet or scenario file has.
FORECAST_KEYS = frozenset({"months", "growth", "demand", "profiles", "events", "futures"})


def is_forecast_file(document: Mapping[str, object]) -> bool:
    """Return whether a file's keys are those of a forecast file, and not of a scenario file or a fleet.

    Args:
        document: The file as it was parsed.
    """
    return bool(document.keys() & FORECAST_KEYS) and not document.keys() & {"scenarios", "machines", "workloads"}
