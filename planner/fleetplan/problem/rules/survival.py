"""`survive`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.masks import Masks
from fleetplan.problem.primitives import (
    Bools,
    Confinement,
    FallenVoters,
    Loss,
    ReplicaSet,
    Source,
    Survival,
    TopologySpread,
)
from fleetplan.problem.rules.filters import filters_by_workload
from fleetplan.problem.rules.selection import OneOf

SOURCE = Source("survive", "policy", "survive", "")
# The fewest members, and the fewest domains, with which a quorum can lose one and keep a majority.
SMALLEST_QUORUM = 3


def is_majority(members: int, size: int) -> bool:
    """Tell whether so many members of a quorum of that size can still decide."""
    return 2 * members > size


def voting_groups(fleet: ResolvedFleet) -> Mapping[str, Sequence[int]]:
    """Return the voters of each sovereign group that has enough of them to be a quorum."""
    groups: dict[str, list[int]] = {}
    for index, machine in enumerate(fleet.machines):
        if machine.voter:
            groups.setdefault(str(machine.sovereign_group), []).append(index)
    return {group: voters for group, voters in groups.items() if len(voters) >= SMALLEST_QUORUM}


def replica_sets(fleet: ResolvedFleet) -> tuple[ReplicaSet, ...]:
    """Return a fleet's sets, by the numbers of their members."""
    numbers = fleet.workload_index
    return tuple(
        ReplicaSet(group.name, tuple(sorted({numbers[name] for name in group.workloads})), group.quorum)
        for group in fleet.spec.sets
    )


def _fallen_voters(fleet: ResolvedFleet, keys: Sequence[str]) -> Iterator[FallenVoters]:
    for group, voters in voting_groups(fleet).items():
        for key in keys:
            for domain, lost in Counter(fleet.machines[voter].domain(key) for voter in voters).items():
                if domain is not None and not is_majority(len(voters) - lost, len(voters)):
                    yield FallenVoters(group, Loss(key, domain), len(voters) - lost, len(voters))


def _homes(fleet: ResolvedFleet, masks: Masks, workload: int) -> Bools:
    """Return the candidates that a replica of a workload may be on."""
    return masks.passing(*(rule.test for rule in filters_by_workload(fleet)[workload] if not rule.starts_only))


def _confinements(fleet: ResolvedFleet, masks: Masks, keys: Sequence[str]) -> Iterator[Confinement]:
    domains_of: dict[int, list[set[str | None]]] = {}
    for member in (member for group in replica_sets(fleet) for member in group.members):
        homes = _homes(fleet, masks, member)
        # Equal filters share one mask.
        if id(homes) not in domains_of:
            candidates = [fleet.candidates[home] for home in np.flatnonzero(homes).tolist()]
            domains_of[id(homes)] = [{candidate.domain(key) for candidate in candidates} for key in keys]
        for key, domains in zip(keys, domains_of[id(homes)], strict=True):
            if len(domains) == 1 and (domain := next(iter(domains))):
                yield Confinement(member, Loss(key, domain))


def _able_to_avoid_spot(fleet: ResolvedFleet, masks: Masks) -> tuple[int, ...]:
    on_demand = masks.passing(OneOf("market", ("on-demand",)))
    if on_demand.all():
        return ()
    allowed = (index for index, each in enumerate(fleet.workloads) if each.spec.spot and not each.daemon)
    return tuple(index for index in allowed if (_homes(fleet, masks, index) & on_demand).any())


def survival_rule(fleet: ResolvedFleet, keys: Sequence[str]) -> Survival:
    """Return what it takes for a fleet to survive the loss of any one domain of any of these keys."""
    masks = Masks(fleet.candidates)
    essential = {index: each.spec for index, each in enumerate(fleet.workloads) if each.spec.essential and each.high}
    return Survival(
        SOURCE,
        tuple(keys),
        replaced=tuple(index for index, spec in essential.items() if spec.on_failure == "replace"),
        quorums=tuple(index for index, spec in essential.items() if spec.quorum),
        sets=replica_sets(fleet),
        confined=tuple(_confinements(fleet, masks, keys)),
        off_spot_spares=_able_to_avoid_spot(fleet, masks),
        fallen_voters=tuple(_fallen_voters(fleet, keys)),
    )


def _majority_spread(fleet: ResolvedFleet, members: tuple[int, ...], key: str) -> TopologySpread:
    """A majority outlives any one domain only if none holds half. Said as a spread, every engine heeds it."""
    return TopologySpread(
        Source.of("survive", fleet.workloads[members[0]], "quorum"),
        members[0],
        members=members,
        over=key,
        eligible=(),
        max_skew=None,
        max_per_domain=max(0, sum(fleet.workloads[member].high for member in members) - 1) // 2,
        min_domains=0,
        weight=None,
        quorum=True,
    )


def compile_survival(fleet: ResolvedFleet) -> Iterator[Survival | TopologySpread]:
    """Yield the rule itself, and the spread that each essential quorum then needs."""
    if not (keys := fleet.spec.policy.survive_keys):
        return
    rule = survival_rule(fleet, keys)
    yield rule
    quorums: list[tuple[int, ...]] = [(workload,) for workload in rule.quorums]
    for group in rule.sets:
        members = [fleet.workloads[member] for member in group.members]
        if group.quorum and all(each.spec.essential and each.low for each in members):
            quorums.append(group.members)
    # A spread would bar the machines that lack its key, which `survive` does not.
    for key in keys if quorums else ():
        if all(candidate.domain(key) is not None for candidate in fleet.candidates):
            yield from (_majority_spread(fleet, quorum, key) for quorum in dict.fromkeys(quorums))
