"""The primitives that rules compile to. Engines interpret these, and know no rule by name.

Workloads are positions in `ResolvedFleet.workloads`, and arrays over candidates follow `ResolvedFleet.candidates`.
Leaving out any primitive only ever widens the set of valid end states.
"""

from fleetplan.problem.primitives.arrays import UNLIMITED, Bools, Floats, Ints, is_among
from fleetplan.problem.primitives.relations import Affinity, Gang, Limit, SoftSeparation, TopologySpread
from fleetplan.problem.primitives.selection import Daemon, Filter, MachinePreference, MachineTest, Mismatch, ShareLimit
from fleetplan.problem.primitives.sizes import Devices, Reserve, Resource, Transient
from fleetplan.problem.primitives.source import Source
from fleetplan.problem.primitives.survival import Confinement, FallenVoters, Loss, ReplicaSet, StandingLosses, Survival
from fleetplan.problem.primitives.totals import Ceiling, Keep, Minimum, Pin, PoolLimit, PoolMinimum, PurchaseLimit
from fleetplan_models.ports import Port

__all__ = [
    "UNLIMITED",
    "Affinity",
    "Bools",
    "Ceiling",
    "Confinement",
    "Daemon",
    "Devices",
    "FallenVoters",
    "Filter",
    "FleetWide",
    "Floats",
    "Gang",
    "Ints",
    "Keep",
    "Limit",
    "Loss",
    "MachinePreference",
    "MachineTest",
    "Minimum",
    "Mismatch",
    "Pin",
    "PoolLimit",
    "PoolMinimum",
    "Primitive",
    "PurchaseLimit",
    "ReplicaSet",
    "Reserve",
    "Resource",
    "ShareLimit",
    "SoftSeparation",
    "Source",
    "StandingLosses",
    "Survival",
    "TopologySpread",
    "Transient",
    "WrittenRule",
    "is_among",
    "written_rule",
]

# The primitives that single out no workload.
FleetWide = (
    Resource | Reserve | Transient | Devices | Keep | PurchaseLimit | PoolLimit | PoolMinimum | Ceiling | Survival
)
Primitive = (
    FleetWide
    | Filter
    | Limit
    | Affinity
    | Gang
    | SoftSeparation
    | TopologySpread
    | ShareLimit
    | MachinePreference
    | Minimum
    | Daemon
    | Pin
)
# A rule as the user wrote it, which may compile to several primitives. One `host_ports` list is a rule for each port.
WrittenRule = tuple[Source, Port | None]


def written_rule(primitive: Primitive) -> WrittenRule:
    """Return the rule that a primitive comes from, in a form that outlasts an edit of its fleet."""
    return primitive.source, primitive.port if isinstance(primitive, Limit) else None
