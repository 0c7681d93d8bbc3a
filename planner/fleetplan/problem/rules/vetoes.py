"""Set apart the user's own filters that read what is placed, and so cannot be compiled."""

from collections.abc import Sequence
from dataclasses import replace

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.rules.custom import checked_rules
from fleetplan_models.custom import CustomFilter, CustomRule, ReadsPlacementError
from fleetplan_models.fleet import Fleet
from fleetplan_models.resolved import ResolvedWorkload


def _involved(fleet: ResolvedFleet, workloads: Sequence[int]) -> set[ResolvedWorkload]:
    """Return the workloads whose filters bear on these: their partners, daemons, and spreads that count others."""
    found = set(workloads)
    waiting = list(found)
    while waiting:
        for affinity in fleet.workloads[waiting.pop()].spec.colocate_with:
            partners = set(fleet.peers(affinity)) - found
            found |= partners
            waiting += partners
    return {
        workload
        for index, workload in enumerate(fleet.workloads)
        if index in found or workload.daemon or any(spread.selector for spread in workload.spec.spread)
    }


def _reads_placement(fleet: ResolvedFleet, rule: CustomFilter, workload: ResolvedWorkload) -> bool:
    try:
        rule.ask(workload, fleet.candidates, fleet.spec.store)
    except ReadsPlacementError:
        return True
    return False


def split_filters(fleet: ResolvedFleet, workloads: Sequence[int]) -> tuple[ResolvedFleet, list[CustomFilter]]:
    """Return the fleet with the filters that can be compiled, and the rest, which are asked at each replica."""
    involved = _involved(fleet, workloads)
    compiled: list[CustomRule] = []
    vetoes = []
    for rule in checked_rules(fleet):
        if isinstance(rule, CustomFilter):
            bound = {workload for workload in involved if rule.applies(workload)}
            placing = {workload for workload in bound if _reads_placement(fleet, rule, workload)}
            vetoes.append(replace(rule, applies_to=placing.__contains__))
            rule = replace(rule, applies_to=(bound - placing).__contains__)
        compiled.append(rule)
    spec = Fleet.model_construct(**dict(fleet.spec)).with_rules(*compiled, store=fleet.spec.store)
    return replace(fleet, spec=spec), vetoes
