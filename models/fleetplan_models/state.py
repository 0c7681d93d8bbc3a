"""What `apply` has recorded about a fleet."""

from typing import Literal, Self

from pydantic import Field, StrictBool, StrictStr, model_validator

from fleetplan_models.base import Count, Model, Name
from fleetplan_models.fleet import Format
from fleetplan_models.limits import FORMAT
from fleetplan_models.machine import InstanceType
from fleetplan_models.plan import Purchase
from fleetplan_models.ports import HostPort
from fleetplan_models.quantities import Demand
from fleetplan_models.verdicts import Violation
from fleetplan_models.workload import Device, Revision


class Batch(Model):
    """Replicas of one size and revision."""

    machines: tuple[Name, ...]
    devices: tuple[tuple[Device, ...], ...] | None = None
    requests: Demand = Field(default_factory=dict)
    revision: Revision | None = None
    # They are to be replaced, even if their size and revision are the fleet's.
    outdated: StrictBool = False

    @model_validator(mode="after")
    def _parallel(self) -> Self:
        if self.devices is not None and len(self.devices) != len(self.machines):
            raise ValueError(f"has {len(self.machines)} machines, and devices for {len(self.devices)}")
        return self


class Deployed(Model):
    """A workload's replicas, with what they go on holding if it is taken out of the fleet."""

    replicas: tuple[Batch, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    category: Name | None = None
    labels: dict[Name, StrictStr] = Field(default_factory=dict)


class Underway(Model):
    """The plan that was applied last."""

    plan: StrictStr
    waves: Count
    done: Count
    # While waves remain: the digest of the fleet with this state, as the next wave must find it.
    basis: StrictStr | None = None


class State(Model):
    """The content of a state file: what `apply` has recorded."""

    format: Format = FORMAT
    # How many times it has been written.
    serial: Count
    last: Underway | None = None
    workloads: dict[Name, Deployed]
    bought: tuple[Purchase, ...] = ()
    # The types of the bought machines, for when they are no longer on offer.
    instance_types: tuple[InstanceType, ...] = ()
    released: tuple[Name, ...] = ()
    # The counts chosen for reservations that give a range, by `TYPE/ZONE/PRICE`, in file order.
    commit: dict[StrictStr, tuple[Count, ...]] = Field(default_factory=dict)


class Application(Model):
    """What `apply` did. `partial` leaves waves to do, and `refused` has written nothing."""

    status: Literal["applied", "partial", "refused"]
    state_file: str
    waves: int
    # How many waves of the plan were recorded before this call, and how many are now.
    done_before: int = 0
    done: int = 0
    reason: str | None = None
    violations: tuple[Violation, ...] = ()
