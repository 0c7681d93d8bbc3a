"""Update strategies and PodDisruptionBudgets as the pace of a rollout."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.owners import Owner
from fleetplan.importers.kubernetes.reading.cluster import Entry
from fleetplan.importers.kubernetes.rules.selection import Selection, in_namespace
from fleetplan.importers.kubernetes.schema.controllers import Budget, Strategy
from fleetplan_models.limits import MAX_REPLICAS
from fleetplan_models.policy import DisruptionBudget
from fleetplan_models.quantities import Rounding


def _scaled(value: int | str, total: int, rounding: Rounding) -> int:
    return value if isinstance(value, int) else min(rounding(Fraction(int(value[:-1]) * total, 100)), MAX_REPLICAS)


def _owner_pace(owner: Owner) -> tuple[int, int]:
    spec, count = owner.controller.body.spec if owner.controller else None, owner.replicas
    if owner.kind == "StatefulSet":
        # A pod's name is its identity, so its replacement waits until it is gone.
        limit = spec.update_strategy.rolling_update.max_unavailable if spec else None
        return 0, max(1, _scaled(limit or 1, count, math.floor))
    strategy = spec.strategy if spec else Strategy()
    if owner.kind == "Job" or strategy.type == "Recreate":
        return 0, max(1, count)
    if owner.kind != "Deployment":
        return 1, 0
    rolling = strategy.rolling_update
    surge = _scaled("25%" if rolling.max_surge is None else rolling.max_surge, count, math.ceil)
    down = _scaled("25%" if rolling.max_unavailable is None else rolling.max_unavailable, count, math.floor)
    return (surge, down) if surge or down else (0, 1)


def pace_of(group: Group) -> tuple[int, int]:
    """Return how many replicas may be extra, and how many may be down."""
    surge, down = _owner_pace(group.owner)
    return (0, max(1, down)) if group.shape.exclusive else (surge, down)


def shared_pace(groups: Sequence[Group]) -> Iterator[DisruptionBudget]:
    """An owner whose pods became several workloads still has one allowance."""
    if len(groups) > 1 and not groups[0].daemon and (down := max(pace_of(group)[1] for group in groups)):
        owner = groups[0].owner
        name = f"{owner.kind} {owner.namespace}/{owner.name}"
        yield DisruptionBudget(name=name, workloads=tuple(group.name for group in groups), max_unavailable=down)


def budget_of(entry: Entry[Budget], selection: Selection) -> Iterator[DisruptionBudget]:
    spec = entry.body.spec
    tests = spec.selector.expressions() if spec.selector else []
    # An empty selector takes the whole namespace, except in the beta API.
    takes_any = bool(tests) or (spec.selector is not None and entry.body.api_version != "policy/v1beta1")
    taken = selection.taken_by([*tests, in_namespace(entry.namespace)]) if takes_any else []
    groups = [group for group in taken if not group.daemon]
    if len(groups) < len(taken):
        entry.site.lose("spec.selector", "daemons stop with their machines, whatever the budget")
    elif not groups:
        entry.site.note("spec.selector", "selects no pod in the input")
    expected = sum(group.count - group.surplus for group in groups)
    allowed = []
    if spec.max_unavailable is not None:
        allowed.append(_scaled(spec.max_unavailable, expected, math.ceil))
    if spec.min_available is not None:
        allowed.append(max(0, expected - _scaled(spec.min_available, expected, math.ceil)))
    if groups and allowed:
        fields = {"workloads": [group.name for group in groups], "max_unavailable": min(allowed)}
        yield entry.site.build(DisruptionBudget, {"name": f"{entry.namespace}/{entry.name}", **fields})
