"""Workloads as users declare them."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    TypeAdapter,
    WrapValidator,
    model_validator,
)

from fleetplan_models.base import Count, Model, Name, Number, Share
from fleetplan_models.constraints import Layer
from fleetplan_models.errors import did_you_mean
from fleetplan_models.limits import MAX_GPUS, MAX_NUMBER, MAX_QUANTITY
from fleetplan_models.ports import HostPort
from fleetplan_models.quantities import Demand
from fleetplan_models.relations import Colocation, Separation, Spread
from fleetplan_models.selectors import MachineSelector

Archetype = Literal["server", "appliance", "job"]
Device = Annotated[StrictInt, Field(ge=0, lt=MAX_GPUS)]
Revision = Annotated[StrictStr, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
_COUNT: TypeAdapter[int] = TypeAdapter(Count)


class Range(Model):
    """Any count from `min` to `max`, both included."""

    min: Count
    max: Count

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self


def count_or(word: str | None, *, ranged: bool) -> WrapValidator:
    """Pick the branch of a union by the value's form, so that a mistake gives one error and not one per branch."""

    def validate(value: Any, _: object) -> Any:
        if ranged and isinstance(value, dict | Range):
            return Range.model_validate(value)
        if word and isinstance(value, str):
            if value != word:
                hint = "; write a number without quotes" if value.isdigit() else did_you_mean(value, [word])
                raise ValueError(f"should be a whole number or {word!r}{hint}")
            return value
        return _COUNT.validate_python(value)

    return WrapValidator(validate)


Replicas = Annotated[int | Range | Literal["every"], count_or("every", ranged=True)]


class Required(MachineSelector):
    """What a machine must be for a workload to run on it."""

    tolerates: tuple[Name, ...] = ()
    requires_taint: Name | None = None
    memory_mb: Annotated[StrictInt, Field(ge=0, le=MAX_QUANTITY)] | None = None
    cpu_millis: Annotated[StrictInt, Field(ge=0, le=MAX_QUANTITY)] | None = None
    replicas: Replicas | None = None
    # The axes then bind only replicas that start: one that already runs elsewhere may stay.
    starts_only: StrictBool = False


class Preference(MachineSelector):
    """Machines that a workload would rather run on. Each replica elsewhere costs `weight`."""

    weight: Number = Decimal(1)
    # Admission tries these machines before the others, each lot in declaration order.
    admit_first: StrictBool = False


class Pace(Model):
    """How fast a workload may change. The defaults are 1 and 0, and for an appliance 0 and 1."""

    max_surge: Count | None = None
    max_unavailable: Count | None = None


class Outdated(Model):
    """One of the replicas in `running` that has an older size or revision, and so is to be replaced."""

    machine: Name
    devices: tuple[Device, ...] = ()
    requests: Demand = Field(default_factory=dict)
    revision: Revision | None = None
    # What it was started with, where that is not what the workload now says.
    host_ports: tuple[HostPort, ...] | None = None
    labels: dict[Name, StrictStr] | None = None
    separate_from: tuple[Separation, ...] | None = None
    category: Name | None = None


_NOTHING_REQUIRED = Required()
_DEFAULT_PACE = Pace()


class Workload(Layer):
    """Like replicas, the rules on where they run, and where they run today."""

    name: Name
    service: Name | None = None
    category: Name | None = None
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    archetype: Archetype | None = None
    replicas: Replicas | None = None
    value: Number = Decimal(1)
    priority: Annotated[StrictInt, Field(ge=-4 * MAX_NUMBER, le=4 * MAX_NUMBER)] = 0
    requests: Demand = Field(default_factory=dict)
    required: Required = Field(default_factory=lambda: _NOTHING_REQUIRED)
    prefer: tuple[Preference, ...] = ()
    max_per_machine: Annotated[int | Literal["any"], count_or("any", ranged=False)] = 1
    spread: tuple[Spread, ...] = ()
    colocate_with: tuple[Colocation, ...] = ()
    separate_from: tuple[Separation, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    running: tuple[Name, ...] = ()
    running_devices: tuple[tuple[Device, ...], ...] | None = None
    outdated: tuple[Outdated, ...] = ()
    revision: Revision | None = None
    movable: StrictBool | None = None
    spot: Annotated[Share, BeforeValidator(lambda value: int(value) if isinstance(value, bool) else value)] = Decimal(0)
    rollout: Pace = Field(default_factory=lambda: _DEFAULT_PACE)
    quorum: StrictBool = False
    essential: StrictBool = True
    on_failure: Literal["replace", "drop"] = "replace"
    max_restarts_per_hour: Count | None = None
    # Those of `running` that hold room but do not serve.
    unready: tuple[Name, ...] = ()
    multi_arch: StrictBool = False
    move_cost: Count = 1
    # What the system that runs it calls such a thing, as in "StatefulSet", and each replica of `running`, in order.
    kind: Name | None = None
    replica_names: tuple[Name, ...] = ()
    # Why it is not movable, for explanations.
    pinned_by: Name | None = None
    # What sets its count within the range. A plan then keeps the count, and starts no replica to fill spare room.
    autoscaler: Name | None = None

    @property
    def declared_replicas(self) -> int | Range | Literal["every"]:
        """The count, wherever it is written."""
        declared = self.required.replicas if self.replicas is None else self.replicas
        return 1 if declared is None else declared
