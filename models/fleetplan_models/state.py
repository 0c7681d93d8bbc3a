"""What `apply` and `execute` have recorded about a fleet."""

from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, StrictBool, StrictStr, model_validator

from fleetplan_models.base import Count, Model, Name, Number
from fleetplan_models.commitments import Commitment
from fleetplan_models.fleet import Format
from fleetplan_models.limits import FORMAT
from fleetplan_models.machine import InstanceType
from fleetplan_models.plan import Purchase
from fleetplan_models.ports import HostPort
from fleetplan_models.quantities import Demand
from fleetplan_models.relations import Separation
from fleetplan_models.verdicts import Violation
from fleetplan_models.workload import Device, Revision

_ReservationKey = Annotated[StrictStr, Field(pattern=r"^.+/.*/[0-9]+(\.[0-9]+)?$")]


class Batch(Model):
    """Replicas that were started alike."""

    machines: tuple[Name, ...]
    devices: tuple[tuple[Device, ...], ...] | None = None
    names: tuple[Name, ...] | None = None
    requests: Demand = Field(default_factory=dict)
    revision: Revision | None = None
    # They are to be replaced, even if their size and revision are the fleet's.
    outdated: StrictBool = False
    # Each where it is not what their workload's entry says.
    host_ports: tuple[HostPort, ...] | None = None
    labels: dict[Name, StrictStr] | None = None
    separate_from: tuple[Separation, ...] | None = None
    category: Name | None = None

    @model_validator(mode="after")
    def _parallel(self) -> Self:
        for field, entries in (("devices", self.devices), ("names", self.names)):
            if entries is not None and len(entries) != len(self.machines):
                raise ValueError(f"has {len(self.machines)} machines, and {field} for {len(entries)}")
        return self


class Observation(Model):
    """What the fleet's files said of a workload's replicas when it was recorded, so that a change is noticed."""

    # A digest of `running` and of the lists that go with it. It is empty if nothing ran.
    running: StrictStr = ""
    unready: tuple[Name, ...] = ()
    # In a folder, the file that declared the workload.
    file: StrictStr | None = None


class Deployed(Model):
    """A workload's replicas, with what they go on holding if it is changed or taken out of the fleet."""

    replicas: tuple[Batch, ...] = ()
    unready: tuple[Name, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    category: Name | None = None
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    separate_from: tuple[Separation, ...] = ()
    # An entry without it knows neither what the files said nor its replicas' separations.
    observed: Observation | None = None


class Bought(Purchase):
    """A machine that was bought, with what its pool gave it."""

    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    taints: tuple[Name, ...] = ()


class Made(Model):
    """A commitment that a plan chose within a range."""

    # With the chosen amount in the place of the range.
    commitment: Commitment
    # How much of the same the files gave as fixed amounts. What they come to give beyond that is this commitment.
    beside: Number = Decimal(0)


class Footprint(Model):
    """What a plan's actions rest on, as it was when they began. An edit that leaves it alone is harmless."""

    # A digest of all that the files said. While it holds, what is left of the plan need not be checked again.
    files: StrictStr
    # Digests, by the plan's names.
    workloads: dict[Name, StrictStr] = Field(default_factory=dict)
    machines: dict[Name, StrictStr] = Field(default_factory=dict)
    down: tuple[Name, ...] = ()


class Underway(Model):
    """The plan that was begun last."""

    plan: StrictStr
    waves: Count
    done: Count
    # The fields below are kept while waves remain. First, the positions of the next wave's actions that are done.
    actions: tuple[Count, ...] = ()
    footprint: Footprint | None = None
    # In the place of a footprint: the digest of the fleet with this state, as the next wave must find it.
    basis: StrictStr | None = None
    # The real names of bought machines, by the plan's.
    names: dict[Name, Name] = Field(default_factory=dict)
    # By workload: the coming starts that only replace an unready replica.
    unhealed: dict[Name, Count] = Field(default_factory=dict)


class State(Model):
    """The content of a state file."""

    format: Format = FORMAT
    # How many times it has been written.
    serial: Count
    # The name of the fleet file that it belongs to, or "." for its folder.
    fleet: StrictStr | None = None
    last: Underway | None = None
    workloads: dict[Name, Deployed]
    bought: tuple[Bought, ...] = ()
    # The types of the bought machines, for when they are no longer on offer.
    instance_types: tuple[InstanceType, ...] = ()
    # While there are bought machines: those that the files declared. Any other may be a purchase under its real name.
    declared: tuple[Name, ...] | None = None
    released: tuple[Name, ...] = ()
    commitments: tuple[Made, ...] = ()
    # Reserved counts alone, by `TYPE/ZONE/PRICE`. They are read, and written back as `commitments`.
    commit: dict[_ReservationKey, tuple[Count, ...]] = Field(default_factory=dict)
    # The stamps of the imports that it has taken in.
    imports: tuple[StrictStr, ...] = ()
    # What an executor must remember in order to carry on or to clean up, such as its cordons.
    notes: dict[StrictStr, JsonValue] = Field(default_factory=dict)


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
