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
from fleetplan.solve.incumbent import Losses
from fleetplan.solve.presolve.anchors import machine_caps, must_stay, net_room
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan_models.quantities import WHOLE_GPU


@dataclass(frozen=True, eq=False)
class Region:
    problem: Problem
    # Each bin's host. Bought bins include candidates that may stay unbought.
    hosts: Ints
    # The replicas that stay as they are, with the daemons of bins outside the region, and which of those bins are on.
    fixed: Layout
    # Any of these workloads may be placed on any of these bins.
    workloads: Ints
    bins: Ints

    @cached_property
    def fixed_totals(self) -> Ints:
        return np.bincount(self.fixed.workload, minlength=len(self.problem.workloads))

    @cached_property
    def fixed_load(self) -> Ints:
        return sum_by(self.fixed.bin, self.problem.demand[self.fixed.workload], len(self.hosts))

    def most(self, room: Ints, wanted: Ints) -> Ints:
        """Return the most replicas of each workload (rows) that each bin (columns) could take, given its room."""
        problem, hosts = self.problem, self.hosts[self.bins]
        most: Ints = np.minimum(wanted, machine_caps(problem)[self.workloads])[:, None]
        most = most * (problem.access[problem.profile[self.workloads]][:, hosts] != BARRED)
        sizes = [*zip(problem.demand[self.workloads].T, room.T, strict=True)]
        sizes.append((problem.gpu_need[self.workloads], WHOLE_GPU * problem.gpu_count[hosts]))
        for demand, free in sizes:
            most = np.where(
                demand[:, None] > 0, np.minimum(most, free // np.maximum(demand, 1)[:, None]), most * (free >= 0)
            )
        return cast(Ints, most.clip(0))

    @cached_property
    def room(self) -> Ints:
        """What each bin of the region has for more replicas, once it is on."""
        return net_room(self.problem)[self.hosts[self.bins]] - self.fixed_load[self.bins]

    @cached_property
    def most_placed(self) -> Ints:
        return self.most(self.room, (self.problem.high - self.fixed_totals)[self.workloads])


def around(
    problem: Problem, layout: Layout, bins: Ints, lifted: Bools, offers: Ints, more: Ints | None = None
) -> Region:
    """Return the region that lifts some replicas of a layout, all on `bins`, with a candidate bin for each offer.

    `more` names further workloads that may gain replicas there.
    """
    hosts = np.concatenate([layout.hosts, offers])
    bins = np.concatenate([bins, np.arange(len(layout.hosts), len(hosts))])
    daemon = problem.is_daemon[layout.workload]
    kept = ~np.where(daemon, np.isin(layout.bin, bins), lifted)
    on = np.concatenate([layout.on, np.zeros(len(offers), dtype=np.bool_)])
    fixed = Layout(hosts, on, layout.workload[kept], layout.bin[kept], layout.devices[kept], layout.commit)
    workloads = np.unique(np.concatenate([layout.workload[lifted & ~daemon], bins[:0] if more is None else more]))
    return Region(problem, hosts, fixed, workloads, bins)


def _copies(problem: Problem, offers: Ints, wanted: Ints, premise: Losses, known: Losses) -> Ints:
    """Return how many machines of each offer a best layout could need, if it is to be no worse than `known`."""
    by_profile = sum_by(problem.profile, wanted, len(problem.access))
    # Under `survive`, a spare may stand ready for each replica, and more stand in for a spare that is lost.
    copies: Ints = by_profile @ (problem.access[:, offers] != BARRED) * (2 if problem.survival else 1)
    quota = {host: each.ceiling for each in problem.quotas for host in each.hosts}
    copies = np.minimum(copies, [quota.get(host, count) for host, count in zip(offers.tolist(), copies, strict=True)])
    given = dict(zip(problem.goals, known[: len(premise) + 1], strict=False))
    if "machines" in given and not problem.survival:
        copies = np.minimum(copies, int(given["machines"]))
    most_cost = min((each["cost"] for each in (given, problem.ceilings) if "cost" in each), default=None)
    if most_cost is not None and not problem.fleet.spec.commitments:
        prices = [problem.hosts[host].price for host in offers]
        copies = np.minimum(
            copies,
            [min(most_cost // price, n) if price else n for price, n in zip(prices, copies.tolist(), strict=True)],
        )
    return copies.astype(np.int64)


def whole(problem: Problem, premise: Losses, known: Losses, most_pairs: int) -> Region | None:
    """Return a region that holds a best layout among those within the premise, or None if it would be too large.

    `known` has the losses of a layout in hand, if there is one, of which the premise is the beginning.
    """
    staying = must_stay(problem, premise) & (problem.running_devices != UNASSIGNED)
    if problem.survival:
        staying = np.zeros_like(staying)
    columns = [each[staying] for each in (problem.running_workload, problem.running_bin, problem.running_devices)]
    wanted = problem.high - problem.totals(columns[0])
    workloads = np.flatnonzero(wanted)
    offers = useful_offers(problem)
    copies = _copies(problem, offers, wanted, premise, known)
    bins = problem.declared + int(copies.sum())
    if max(1, len(workloads)) * bins > 40 * most_pairs:
        return None
    hosts = np.concatenate([np.arange(problem.declared), np.repeat(offers, copies)])
    fixed = Layout(hosts, np.zeros(bins, dtype=np.bool_), columns[0], columns[1], columns[2], ())
    region = Region(problem, hosts, fixed, workloads, np.arange(bins))
    shares = (problem.gpu_need[workloads] % WHOLE_GPU > 0)[:, None] * problem.gpu_count[hosts]
    pairs = int(((region.most_placed > 0) * (1 + shares)).sum())
    if problem.survival:
        over = problem.survival.over
        pairs *= 1 + (bins if over == "machine" else len(Counter(problem.hosts[host].domain(over) for host in hosts)))
    return region if pairs <= most_pairs else None
