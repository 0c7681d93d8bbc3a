"""A problem that asks for fewer replicas than its fleet does."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.goals.rank import WrittenRank
from fleetplan.problem.primitives import (
    Affinity,
    Ints,
    Limit,
    Minimum,
    Primitive,
    ShareLimit,
    Source,
    Survival,
    TopologySpread,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import caps_moves, forced_by


def _lowered_rule(rule: Primitive, low: Ints, absent: Collection[int]) -> Primitive | None:
    """Return a rule as it binds fewer replicas: itself, a looser one, or None."""
    match rule:
        case Minimum() if low[rule.workload] != rule.replicas:
            return rule._replace(replicas=int(low[rule.workload])) if low[rule.workload] else None
        case Survival() if any(workload in absent for workload in rule.quorums):
            return rule._replace(quorums=tuple(workload for workload in rule.quorums if workload not in absent))
        case TopologySpread(weight=None) if forced_by(rule) in absent:
            return None
    return rule


def _at_most(problem: Problem, workload: int, replicas: int) -> Limit:
    name = problem.workloads[workload].name
    source = Source.of("replicas", problem.workloads[workload])
    return Limit.on_replicas(source, (workload,), None, replicas, f"of {name}")


def _with_fixed_counts(fleet: ResolvedFleet, low: Ints) -> ResolvedFleet:
    """Return the fleet in which each workload whose minimum was lowered may have no more than that."""
    workloads = (
        replace(workload, low=count, high=count) if count < workload.low else workload
        for workload, count in zip(fleet.workloads, low.tolist(), strict=True)
    )
    return replace(fleet, workloads=tuple(workloads))


def lowered(
    problem: Problem,
    low: Ints,
    absent: Collection[int],
    goals: Sequence[WrittenRank] = (),
    fleet: ResolvedFleet | None = None,
) -> Problem:
    """Derive a problem that asks for fewer replicas.

    Args:
        problem: The problem that asks for too many.
        low: Each workload's new minimum.
        absent: The workloads that have no replica at all, and so no spread or quorum to keep.
        goals: The goals of the new problem.
        fleet: Its workloads' most replicas and values, if they differ.
    """
    if fleet is None and problem.survival:
        # Only the minimum is sure to survive, so one more replica would look safer than it is.
        fleet = _with_fixed_counts(problem.fleet, low)
    replaced = {
        id(rule): looser for rule in problem.primitives if (looser := _lowered_rule(rule, low, absent)) is not rule
    }
    added = [*filter(None, replaced.values()), *(_at_most(problem, workload, 0) for workload in sorted(absent))]
    return problem.derive(add=added, drop=lambda rule: id(rule) in replaced, goals=goals, fleet=fleet)


def settled_for(problem: Problem, low: Ints, absent: Collection[int]) -> Problem:
    """Derive the problem, with the same goals, in which each workload that falls short has exactly its lower count.

    Its goals measure a layout as the verifier measures a partial plan.

    Args:
        problem: The problem that asks for too many.
        low: Each workload's new minimum.
        absent: The workloads that have no replica at all, and so no spread or quorum to keep.
    """
    short = np.flatnonzero(low < problem.low).tolist()
    workloads, caps = list(problem.workloads), []
    for index in short:
        count = int(low[index])
        # To stop a running replica still counts as a move, so the most replicas stay at least those that run.
        high = max(count, int(problem.keepable[index]))
        workloads[index] = replace(workloads[index], low=count, high=high)
        if high > count and index not in absent:
            caps.append(_at_most(problem, index, count))
    fleet = replace(problem.fleet, workloads=tuple(workloads))
    lower = lowered(problem, low, absent, problem.ranks, fleet)
    return lower.derive(add=caps) if caps else lower


def all_or_nothing(problem: Problem) -> set[int]:
    """Return the workloads with a rule that cannot hold with too few replicas, and that may be stopped."""
    hard = (rule for rule in problem.all(TopologySpread) if rule.weight is None and forced_by(rule) is not None)
    return {rule.workload for rule in hard if problem.low[rule.workload] and not problem.pinned[rule.workload]}


def helped_by_extras(problem: Problem) -> set[int]:
    """Return the workloads for which a replica past the minimum can be what lets a rule hold."""
    found = {partner for rule in problem.all(Affinity) for partner in rule.partners}
    found.update(rule.workload for rule in problem.all(ShareLimit))
    found.update(np.flatnonzero(problem.pinned).tolist())
    for rule in problem.all(TopologySpread):
        if rule.max_skew == 0 or rule.min_domains or len(rule.members) > 1:
            found.update(rule.members)
    if any(map(caps_moves, problem.primitives)):
        found.update(problem.running_workload.tolist())
    return found


def with_partners(problem: Problem, workloads: Collection[int]) -> set[int]:
    """Return these workloads, their partners, the partners of those, and so on."""
    found = set(workloads)
    while fresh := {each for rule in problem.all(Affinity) if rule.workload in found for each in rule.partners} - found:
        found |= fresh
    return found
