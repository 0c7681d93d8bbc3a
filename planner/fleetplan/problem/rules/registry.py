"""Every rule. A new one adds its model, its own file, a line here, and its check in the verifier."""

from collections.abc import Callable, Iterable

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Primitive
from fleetplan.problem.rules.affinity import compile_colocation, compile_separation
from fleetplan.problem.rules.capacity import compile_capacity, compile_gpus, compile_transient
from fleetplan.problem.rules.counts import compile_caps, compile_max_per_machine, compile_quotas, compile_replicas
from fleetplan.problem.rules.custom import compile_custom_limits
from fleetplan.problem.rules.disturbance import compile_disturbance
from fleetplan.problem.rules.filters import compile_filters
from fleetplan.problem.rules.pools import compile_pools
from fleetplan.problem.rules.ports import compile_ports
from fleetplan.problem.rules.preferences import compile_preferences
from fleetplan.problem.rules.purchases import compile_purchases
from fleetplan.problem.rules.spot import compile_spot_shares
from fleetplan.problem.rules.spread import compile_spread
from fleetplan.problem.rules.survival import compile_survival

RULES: tuple[Callable[[ResolvedFleet], Iterable[Primitive]], ...] = (
    compile_filters,
    compile_capacity,
    compile_transient,
    compile_gpus,
    compile_ports,
    compile_max_per_machine,
    compile_spread,
    compile_colocation,
    compile_separation,
    compile_spot_shares,
    compile_caps,
    compile_quotas,
    compile_custom_limits,
    compile_replicas,
    compile_disturbance,
    compile_purchases,
    compile_pools,
    compile_survival,
    compile_preferences,
)


def compile_rules(fleet: ResolvedFleet) -> list[Primitive]:
    """Return the primitives of all the fleet's own rules."""
    return [primitive for rule in RULES for primitive in rule(fleet)]
