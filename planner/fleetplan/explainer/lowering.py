"""A problem that asks for fewer replicas than its fleet does."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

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
from fleetplan_models.policy import Goal


def lowered_rules(problem: Problem, low: Ints, absent: Collection[int]) -> list[Primitive]:
    """Return the rules with these minimums. An `absent` workload has no replica, and so no spread or quorum to keep."""
    rules: list[Primitive] = []
    for rule in problem.primitives:
        if isinstance(rule, Minimum):
            rules += [rule._replace(replicas=int(low[rule.workload]))] if low[rule.workload] else []
        elif isinstance(rule, Survival):
            rules.append(rule._replace(quorums=tuple(each for each in rule.quorums if each not in absent)))
        elif not (isinstance(rule, TopologySpread) and rule.weight is None and forced_by(rule) in absent):
            rules.append(rule)
    sources = {each: Source.of("replicas", problem.workloads[each]) for each in sorted(absent)}
    return [*rules, *(Limit(source, (each,), None, 0, "replica") for each, source in sources.items())]


def helpers(problem: Problem) -> set[int]:
    """Return the workloads for which a replica past the minimum can be what lets a rule hold."""
    found = {each for rule in problem.all(Affinity) for each in rule.partners}
    found |= {rule.workload for rule in problem.all(ShareLimit)} | set(np.flatnonzero(problem.pinned).tolist())
    for rule in problem.all(TopologySpread):
        if rule.max_skew == 0 or rule.min_domains or len(rule.members) > 1:
            found.update(rule.members)
    return found | set(problem.running_workload.tolist() if any(map(caps_moves, problem.primitives)) else ())


def lowered(problem: Problem, low: Ints, absent: Collection[int], goals: Sequence[Goal] = ()) -> Problem:
    fleet = problem.fleet
    if problem.survival:
        # Only the minimum is sure to survive, so one more replica would look safer than it is.
        pairs = zip(fleet.workloads, low.tolist(), strict=True)
        fleet = replace(fleet, workloads=tuple(replace(one, low=n, high=n) if n < one.low else one for one, n in pairs))
    return Problem(fleet, lowered_rules(problem, low, absent), goals)


def with_partners(problem: Problem, workloads: Collection[int]) -> set[int]:
    found = set(workloads)
    while fresh := {each for rule in problem.all(Affinity) if rule.workload in found for each in rule.partners} - found:
        found |= fresh
    return found
