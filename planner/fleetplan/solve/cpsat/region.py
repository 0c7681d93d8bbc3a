"""The part of a layout that one exact model may change."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.solve.incumbent import ObjectiveVector
from fleetplan.solve.presolve.anchors import machine_caps, must_stay, net_room
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan_models.quantities import WHOLE_GPU


@dataclass(frozen=True, eq=False)
class Region:
    problem: Problem
    # Each machine's host. Bought machines include candidates that may stay unbought.
    candidates: Ints
    # The replicas that stay as they are, with the daemons of machines outside the region, and which of those machines are on.
    fixed: Layout
    # Any of these workloads may be placed on any of these machines.
    workloads: Ints
    machines: Ints

    @cached_property
    def fixed_totals(self) -> Ints:
        return np.bincount(self.fixed.workload, minlength=len(self.problem.workloads))

    @cached_property
    def fixed_load(self) -> Ints:
        return sum_by(self.fixed.machine, self.problem.demand[self.fixed.workload], len(self.candidates))

    def most(self, room: Ints, wanted: Ints) -> Ints:
        """Return the most replicas of each workload (rows) that each machine (columns) could take, given its room."""
        problem, candidates = self.problem, self.candidates[self.machines]
        most: Ints = np.minimum(wanted, machine_caps(problem)[self.workloads])[:, None]
        most = most * (problem.access[problem.profile[self.workloads]][:, candidates] != BARRED)
        sizes = [*zip(problem.demand[self.workloads].T, room.T, strict=True)]
        sizes.append((problem.gpu_need[self.workloads], WHOLE_GPU * problem.gpu_count[candidates]))
        for demand, free in sizes:
            most = np.where(
                demand[:, None] > 0, np.minimum(most, free // np.maximum(demand, 1)[:, None]), most * (free >= 0)
            )
        return cast(Ints, most.clip(0))

    @cached_property
    def room(self) -> Ints:
        """What each machine of the region has for more replicas, once it is on."""
        return net_room(self.problem)[self.candidates[self.machines]] - self.fixed_load[self.machines]

    @cached_property
    def most_placed(self) -> Ints:
        return self.most(self.room, (self.problem.high - self.fixed_totals)[self.workloads])


def around(
    problem: Problem, layout: Layout, machines: Ints, lifted: Bools, offers: Ints, more: Ints | None = None
) -> Region:
    """Return the region that lifts some replicas of a layout, all on `machines`, with a candidate machine for each offer.

    `more` names further workloads that may gain replicas there.
    """
    candidates = np.concatenate([layout.candidates, offers])
    machines = np.concatenate([machines, np.arange(len(layout.candidates), len(candidates))])
    daemon = problem.is_daemon[layout.workload]
    kept = ~np.where(daemon, np.isin(layout.machine, machines), lifted)
    on = np.concatenate([layout.on, np.zeros(len(offers), dtype=np.bool_)])
    fixed = Layout(candidates, on, layout.workload[kept], layout.machine[kept], layout.devices[kept], layout.commit)
    workloads = np.unique(np.concatenate([layout.workload[lifted & ~daemon], machines[:0] if more is None else more]))
    return Region(problem, candidates, fixed, workloads, machines)


def _copies(problem: Problem, offers: Ints, wanted: Ints, premise: ObjectiveVector, known: ObjectiveVector) -> Ints:
    """Return how many machines of each offer a best layout could need, if it is to be no worse than `known`."""
    by_profile = sum_by(problem.profile, wanted, len(problem.access))
    # Under `survive`, a spare may stand ready for each replica, and more stand in for a spare that is lost.
    copies: Ints = by_profile @ (problem.access[:, offers] != BARRED) * (2 if problem.survival else 1)
    purchase_limit = {candidate: each.ceiling for each in problem.purchase_limits for candidate in each.candidates}
    copies = np.minimum(
        copies, [purchase_limit.get(candidate, count) for candidate, count in zip(offers.tolist(), copies, strict=True)]
    )
    given = dict(zip(problem.goals, known[: len(premise) + 1], strict=False))
    if "machines" in given and not problem.survival:
        copies = np.minimum(copies, int(given["machines"]))
    most_cost = min((each["cost"] for each in (given, problem.ceilings) if "cost" in each), default=None)
    if most_cost is not None and not problem.fleet.spec.commitments:
        prices = [problem.candidates[candidate].price for candidate in offers]
        copies = np.minimum(
            copies,
            [min(most_cost // price, n) if price else n for price, n in zip(prices, copies.tolist(), strict=True)],
        )
    return copies.astype(np.int64)


def whole(problem: Problem, premise: ObjectiveVector, known: ObjectiveVector, most_pairs: int) -> Region | None:
    """Return a region that holds a best layout among those within the premise, or None if it would be too large.

    `known` has the losses of a layout in hand, if there is one, of which the premise is the beginning.
    """
    staying = must_stay(problem, premise) & (problem.running_devices != UNASSIGNED)
    if problem.survival:
        staying = np.zeros_like(staying)
    columns = [each[staying] for each in (problem.running_workload, problem.running_machine, problem.running_devices)]
    wanted = problem.high - problem.totals(columns[0])
    workloads = np.flatnonzero(wanted)
    offers = useful_offers(problem)
    copies = _copies(problem, offers, wanted, premise, known)
    machines = problem.declared + int(copies.sum())
    if max(1, len(workloads)) * machines > 40 * most_pairs:
        return None
    candidates = np.concatenate([np.arange(problem.declared), np.repeat(offers, copies)])
    fixed = Layout(candidates, np.zeros(machines, dtype=np.bool_), columns[0], columns[1], columns[2], ())
    region = Region(problem, candidates, fixed, workloads, np.arange(machines))
    shares = (problem.gpu_need[workloads] % WHOLE_GPU > 0)[:, None] * problem.gpu_count[candidates]
    pairs = int(((region.most_placed > 0) * (1 + shares)).sum())
    if problem.survival:
        over = problem.survival.over
        pairs *= 1 + (
            machines
            if over == "machine"
            else len(Counter(problem.candidates[candidate].domain(over) for candidate in candidates))
        )
    return region if pairs <= most_pairs else None
