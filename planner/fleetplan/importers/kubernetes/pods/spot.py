"""The share of a workload that may be on spot machines: what it has there, or all if it asks for them."""

import math
from decimal import Decimal
from fractions import Fraction

from fleetplan.importers.kubernetes.labels import MARKET_LABELS, means_spot
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.nodes.offers import node_keys
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.schema.pods import PodSpec


def _asks_for_spot(spec: PodSpec) -> bool:
    selects = any(means_spot(key, value) for key, values in node_keys(spec) for value in values)
    tolerates = any(each.key in MARKET_LABELS for each in spec.tolerations)
    spreads = any(each.topology_key in MARKET_LABELS for each in spec.topology_spread_constraints)
    return selects or tolerates or spreads


def spot_share(group: Group, machines: Machines) -> bool | Decimal:
    """Return a workload's `spot`."""
    if not machines.has_spot:
        return False
    running = len(group.nodes)
    on_spot = sum(machines.nodes[node].market == "spot" for node in group.nodes)
    if 0 < on_spot == running:
        return True
    if _asks_for_spot(group.members[0].spec) or machines.admits_only_spot(group.shape.required):
        return True
    if not on_spot:
        return False
    # The rule rounds down, so the share is rounded up, by too little to allow one replica more.
    places = len(str(running)) + 1
    return Decimal(math.ceil(Fraction(on_spot, running) * 10**places)).scaleb(-places)
