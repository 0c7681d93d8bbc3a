"""How fast each workload may change, and which workloads change as one."""

import math
from collections.abc import Iterator, Sequence

from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.pods.pins import ignores_cordons, may_surge
from fleetplan.importers.kubernetes.rules.budgets import Budgets, Guard, scaled
from fleetplan.importers.kubernetes.schema.controllers import ControllerSpec
from fleetplan_models.policy import DisruptionBudget
from fleetplan_models.relations import WorkloadSet
from fleetplan_models.workload import Pace

# The share of its pods that an owner with no budget moves at once, which is also a Deployment's default for updates.
_QUARTER = "25%"
_SMALLEST_QUORUM = 3


def _update_pace(kind: str, spec: ControllerSpec, count: int) -> tuple[int, int]:
    if kind == "StatefulSet":
        # A pod's name is its identity, so its replacement waits until it is gone.
        return 0, max(1, scaled(spec.update_strategy.rolling_update.max_unavailable or 1, count, math.floor))
    if spec.strategy.type == "Recreate":
        return 0, max(1, count)
    rolling = spec.strategy.rolling_update
    surge = scaled(_QUARTER if rolling.max_surge is None else rolling.max_surge, count, math.ceil)
    down = scaled(_QUARTER if rolling.max_unavailable is None else rolling.max_unavailable, count, math.floor)
    return (surge, down) if surge or down else (0, 1)


def _move_pace(group: Group, guards: Sequence[Guard]) -> tuple[int, int]:
    member, count, pin = group.members[0], group.owner.replicas, group.shape.pin
    surge = max(1, scaled(_QUARTER, count, math.ceil)) if may_surge(member) else 0
    if (pin and not pin.may_restart) or (surge and ignores_cordons(member)):
        return surge, 0
    if guards:
        return surge, min(guard.allowance for guard in guards)
    if not surge:
        return 0, 1
    # With no budget any eviction is allowed, but the only pod is not taken down where it can be spared.
    return surge, max(1, scaled(_QUARTER, count, math.floor)) if count > 1 else 0


def pace_of(group: Group, budgets: Budgets) -> Pace:
    """Return a workload's `rollout`. A controller's strategy governs an update, and a budget governs a move."""
    owner = group.owner
    if group.updated and owner.controller:
        surge, down = _update_pace(owner.kind, owner.controller.body.spec, owner.replicas)
        if group.shape.exclusive:
            surge, down = 0, max(1, down)
    else:
        surge, down = _move_pace(group, budgets.of(group.members[0]))
    return Pace(max_surge=surge, max_unavailable=down)


def is_quorum(groups: Sequence[Group], budgets: Budgets) -> bool:
    """Whether an owner is a StatefulSet with a budget of its own that keeps a majority of it."""
    owner = groups[0].owner
    if owner.kind != "StatefulSet" or owner.replicas < _SMALLEST_QUORUM:
        return False
    return any(
        not guard.fault and 2 * guard.desired > owner.replicas and all(one.owner is owner for one in guard.members)
        for guard in {guard for group in groups for guard in budgets.of(group.members[0])}
    )


def as_one(groups: Sequence[Group], budgets: Budgets) -> tuple[WorkloadSet, DisruptionBudget | None]:
    """Return the set that an owner's several workloads make, and the allowance that they share."""
    names, quorum = tuple(group.name for group in groups), is_quorum(groups, budgets)
    down = max(pace_of(group, budgets).max_unavailable or 0 for group in groups)
    shared = DisruptionBudget(name=groups[0].owner.title, workloads=names, max_unavailable=1 if quorum else down)
    members = WorkloadSet(name=names[0], workloads=names)
    return members.replace(quorum=True) if quorum else members, shared if down else None


def disruption_budgets(budgets: Budgets, groups: Sequence[Group]) -> Iterator[DisruptionBudget]:
    """Yield an entry for each PodDisruptionBudget that guards some workload from eviction."""
    group_of = {member: group for group in groups if not group.daemon for member in group.members}
    for guard in budgets.guards:
        guarded = list(dict.fromkeys(group_of[member] for member in guard.members if member in group_of))
        if not all(group.updated for group in guarded):
            fields = {"name": guard.name, "workloads": [group.name for group in guarded]}
            yield guard.entry.site.build(DisruptionBudget, fields | _limit(guard))


def _limit(guard: Guard) -> dict[str, int]:
    if guard.fault:
        return {"max_unavailable": 0}
    # `max_unavailable` stays right when a count is edited, but it counts from what runs and not from what should.
    running = sum(member.node is not None for member in guard.members)
    if (
        guard.entry.body.spec.max_unavailable is not None
        and guard.count == guard.expected
        and running in (0, guard.count)
    ):
        return {"max_unavailable": guard.expected - guard.desired}
    return {"min_available": guard.desired}
