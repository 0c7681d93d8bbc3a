"""A scenario file: a base fleet, and named lists of edits with what is expected of each."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AllowInfNan,
    BeforeValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    model_validator,
)

from fleetplan_models.base import Count, Model, Name, Number
from fleetplan_models.edits.stock import MachineMatch
from fleetplan_models.edits.workloads import WorkloadMatch
from fleetplan_models.fleet import Format
from fleetplan_models.limits import FORMAT

# Of one file, with every matrix multiplied out.
MAX_SCENARIOS = 1_000
# Of one scenario, with those that it inherits and every repeat.
MAX_FAILURES = 10_000
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_SPAN = re.compile(r"(\d{1,9})\s*(d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*", re.ASCII)


def _seconds(value: object) -> int:
    text = "0s" if type(value) is int and value == 0 else value
    if not isinstance(text, str) or not text.strip() or _SPAN.sub("", text.strip().lower()):
        raise ValueError('should be a time in whole units, as in "90s", "10m" or "1h30m"')
    return sum(int(number) * _SECONDS[unit[0]] for number, unit in _SPAN.findall(text.lower()))


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(map(str, values))) < len(values):
        raise ValueError("lists a value twice")
    return values


Duration = Annotated[int, BeforeValidator(_seconds, json_schema_input_type=str)]
Value = StrictBool | StrictInt | Annotated[StrictFloat, AllowInfNan(False)] | Name


class Expectation(Model):
    """What must be true of a scenario's answer."""

    feasible: StrictBool | None = None
    # Per hour.
    max_cost: Number | None = None
    max_moves: Count | None = None
    max_machines: Count | None = None
    # Whether the plan comes through the scenario's timed failures.
    survives: StrictBool | None = None

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.feasible is False and any(value is not None for key, value in self if key != "feasible"):
            raise ValueError("cannot hold: with feasible = false there is no plan to expect more of")
        return self


class Crash(WorkloadMatch):
    """Chooses the replicas that crash."""

    # How many replicas of each workload; all, if absent.
    replicas: Annotated[Count, Field(ge=1)] | None = None


class Failure(Model):
    """Machines are lost, or replicas crash, `at` a time and then `every` so often, `times` in all."""

    at: Duration = 0
    lose: MachineMatch | None = None
    crash: Crash | None = None
    back_after: Annotated[Duration, Field(gt=0)] | None = None
    every: Annotated[Duration, Field(gt=0)] | None = None
    times: Annotated[StrictInt, Field(ge=1, le=MAX_FAILURES)] = 1

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.lose is None) == (self.crash is None):
            raise ValueError("needs either lose, which chooses machines, or crash, which chooses workloads")
        if self.crash is not None and self.back_after is not None:
            raise ValueError("back_after is for lost machines; a crashed replica is replaced at once")
        if (self.every is not None) != ("times" in self.model_fields_set):
            raise ValueError("every and times go together")
        return self


class Scenario(Model):
    """Its edits, failures and expectations stay plain data until each `${key}` has its value from the matrix."""

    name: Name
    description: StrictStr | None = None
    extends: Annotated[
        tuple[Name, ...],
        BeforeValidator(
            lambda name: (name,) if isinstance(name, str) else name, json_schema_input_type=str | list[str]
        ),
    ] = ()
    # Only there to be extended.
    abstract: StrictBool = False
    matrix: dict[Name, Annotated[tuple[Value, ...], Field(min_length=1), AfterValidator(_distinct)]] = Field(
        default_factory=dict
    )
    edits: tuple[dict[str, Any], ...] = ()
    failures: tuple[dict[str, Any], ...] = ()
    expect: dict[str, Any] = Field(default_factory=dict)


class ScenarioFile(Model):
    """A base fleet, and the scenarios to compare with it."""

    format: Format = FORMAT
    title: StrictStr | None = None
    # A path, from this file's folder.
    fleet: Name
    env: Name | None = None
    # For each scenario.
    seconds_each: Annotated[Number, Field(gt=0)] | None = None
    # Of the base.
    expect: Expectation = Expectation()
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=1)]
