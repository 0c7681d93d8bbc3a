"""Node groups that are known only by their nodes' labels. Each can buy more of what it runs."""

from collections.abc import Sequence
from typing import Any

from fleetplan.importers.kubernetes.labels import HOSTNAME, KARPENTER_POOLS, MARKET_LABELS, PoolLabel
from fleetplan.importers.kubernetes.nodes.instance_types import shared_labels
from fleetplan_models.machine import Machine
from fleetplan_models.pool import Pool

# A node gets these for what has befallen it, and a new one has none.
_SCALING_DOWN = ("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler")
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/", *_SCALING_DOWN)


def _market_labels(members: Sequence[Machine], market: str) -> dict[str, str]:
    shared = shared_labels(machine for machine in members if machine.market == market)
    return {key: value for key, value in shared.items() if key in MARKET_LABELS}


def _labels(members: Sequence[Machine]) -> dict[str, str]:
    own_names = {members[0].name, members[0].labels.get(HOSTNAME)}
    shared = shared_labels(members) | _market_labels(members, "on-demand")
    return {key: value for key, value in shared.items() if value not in own_names and not key.startswith(_SCALING_DOWN)}


def node_group(name: str, label: PoolLabel, members: Sequence[Machine], autoscaler: str | None) -> Pool:
    """Return the pool of some nodes.

    Args:
        name: What the fleet calls it.
        label: The label that its nodes share.
        members: Its nodes.
        autoscaler: What resizes the cluster's managed groups, if anything does.
    """
    managed = label.key not in KARPENTER_POOLS
    taints = [taint for taint in members[0].taints if all(taint in machine.taints for machine in members)]
    markets = sorted({machine.market for machine in members})
    optional: dict[str, Any] = {
        "taints": [taint for taint in taints if not taint.startswith(_PASSING_TAINTS)],
        "spot_labels": _market_labels(members, "spot") if len(markets) > 1 else None,
        # A group with no node leaves no trace in the next dump, and some autoscalers cannot grow it again.
        "min": 1 if managed else None,
        "autoscaler": autoscaler if managed else "Karpenter",
    }
    return Pool(
        name=name,
        types=tuple(sorted({machine.instance_type for machine in members if machine.instance_type})),
        zones=tuple(sorted({machine.zone for machine in members if machine.zone})),
        markets=tuple(markets),
        labels=_labels(members) | {label.key: label.name},
        **{key: value for key, value in optional.items() if value},
    )
