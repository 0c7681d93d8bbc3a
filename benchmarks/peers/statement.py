"""A fleet in the plain terms that other planners share: machines, sizes, counts and limits, with daemons taken off."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.peers.base import Skipped, compared_goals, compared_ranks
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import Layout, Replica, as_columns, settle
from fleetplan.problem.primitives import Ints, Limit, PoolLimit, PoolMinimum, TopologySpread, Transient
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import WHOLE_GPU


class Size(NamedTuple):
    """One dimension of the packing: what each workload takes, and what each machine holds."""

    name: str
    # By workload, and by machine.
    demand: Ints
    room: Ints


def _features(problem: Problem) -> Iterator[tuple[str, object]]:
    tallies, goals, need = problem.tallies, compared_goals(problem), problem.gpu_need
    hard = [row.rule for row in tallies.spreads if row.rule.weight is None]
    daemon = problem.is_daemon.tolist()
    yield "`survive`", problem.survival
    yield "commitments", problem.fleet.spec.commitments
    yield "`balance` goal", "balance" in goals
    yield from ((f"`{goal}` goal", goal in goals) for goal in ("risk", "overload", "traffic"))
    yield "weighted sums of goals", any(len(rank.parts) > 1 for rank in compared_ranks(problem))
    yield "`move_cost`", "moves" in goals and any(each.spec.move_cost != 1 for each in problem.workloads)
    yield "`transient`", problem.all(Transient)
    yield "gangs", tallies.gangs
    yield "limits on pools", problem.all(PoolLimit) or problem.all(PoolMinimum)
    yield "soft separations", "preferences" in goals and tallies.soft_separations
    yield "soft spreads", "preferences" in goals and len(hard) < len(tallies.spreads)
    yield "purchases", problem.fleet.offers
    yield "a spread over machines to be bought", problem.fleet.offers and any(each.over == "machine" for each in hard)
    yield "`budget` or `max_moves`", problem.ceilings
    yield "shares of a GPU", (need % WHOLE_GPU).any()
    yield "GPU daemons", need[problem.is_daemon].any()
    yield "named running devices", (problem.running_devices > 0).any()
    yield "spot shares", tallies.share_limits
    yield "`colocate_with`", tallies.affinities
    yield "optional replicas", (problem.low < problem.high).any()
    yield "`min_domains`", any(each.min_domains > 1 for each in hard)
    yield "`max_per_domain`", any(each.max_per_domain is not None for each in hard)
    yield "a spread over several workloads", any(len(each.members) > 1 for each in hard)
    named = [row.rule.partners for row in tallies.affinities]
    named += [rule.members for rule in problem.all(Limit) if rule.over != "machine" or rule.guard is not None]
    yield "a rule that names a daemon", any(daemon[each] for members in named for each in members)


def require_only(problem: Problem, *stated: str) -> None:
    """Skip a fleet that has any feature beyond the basic ones and these."""
    if beyond := [name for name, present in _features(problem) if present and name not in stated]:
        raise Skipped(f"its formulation has no {', '.join(beyond)}")


class Statement:
    """A problem over a chosen set of machines, as vector bin packing with side limits."""

    def __init__(self, problem: Problem, candidates: Ints) -> None:
        self.problem, self.candidates, self.goals = problem, candidates, compared_goals(problem)
        self.ranks = compared_ranks(problem)
        self.workloads: list[int] = np.flatnonzero(problem.high).tolist()
        # By profile and machine.
        self.access = problem.access[:, candidates]
        self.price = np.where(problem.releasable, problem.pricing.list_price, 0)[candidates]
        self.sizes: list[Size] = []
        for column, resource in enumerate(problem.resources):
            self._add_size(resource.name, problem.demand[:, column], problem.room[candidates, column])
        if problem.devices:
            self._add_size("gpu", problem.gpu_need, (WHOLE_GPU * problem.gpu_count - problem.gpu_held)[candidates])
        self.resources = len(self.sizes)
        # The limits that can bind: on one workload per machine, on several as one more size, and the rest.
        self.per_machine: dict[int, int] = {}
        self.limits: list[Limit] = []
        for rule in problem.all(Limit):
            self._add_limit(rule)
        self.spreads = [row for row in problem.tallies.spreads if self._can_bind(row.rule)]

    def _can_bind(self, spread: TopologySpread) -> bool:
        if spread.weight is not None:
            return False
        replicas = self.problem.high[list(spread.members)].sum()
        return bool(replicas > 1 or spread.min_domains > 1 or not spread.max_skew)

    def _add_size(self, name: str, demand: Ints, room: Ints) -> None:
        for daemon, reach in self.problem.daemons.items():
            room = room - np.where(reach[self.candidates], demand[daemon], 0)
        self.access = np.where(room < 0, 0, self.access)
        self.sizes.append(
            Size(name, np.where(self.problem.is_daemon, 0, demand), room.clip(0, demand @ self.problem.high))
        )

    def _add_limit(self, rule: Limit) -> None:
        members, weights = list(rule.members), rule.weights or (1,) * len(rule.members)
        high = self.problem.high[members]
        if (high + self.problem.is_daemon[members]) @ weights <= rule.ceiling:
            return
        if rule.over != "machine" or rule.guard is not None:
            self.limits.append(rule)
        elif weights == (1,):
            self.per_machine[members[0]] = min(rule.ceiling, self.per_machine.get(members[0], rule.ceiling))
        else:
            demand = np.zeros_like(self.problem.high)
            demand[members] = weights
            self._add_size(f"limit{len(self.sizes)}", demand, np.full(len(self.candidates), rule.ceiling))

    def buckets(self, over: str | None) -> Ints:
        """Return each machine's domain under a key, or -1."""
        return self.problem.tallies.scope(over).buckets(self.candidates)

    def layout(self, replicas: Sequence[Replica]) -> Layout:
        return settle(self.problem, self.candidates, *as_columns(replicas))

    def layout_of_pairs(self, workloads: Sequence[int], machines: Sequence[int]) -> Layout:
        return self.layout(
            [(workload, machine, UNASSIGNED) for workload, machine in zip(workloads, machines, strict=True)]
        )
