"""The data of an exact model: which replicas may change, on which machines, and what stays as it is."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetplan.problem.counts import sum_by
from fleetplan.problem.devices import UNASSIGNED, charge
from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import ObjectiveVector
from fleetplan.problem.layout import Layout
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.primitives import Bools, Ints, Loss
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.staying import match_running
from fleetplan.problem.supply import purchase_limits
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.pools import pool_minimums
from fleetplan_models.quantities import WHOLE_GPU

# Filters and sizes seldom rule out more than this many pairs for each that is left, so past it none are counted.
_MOST_RAW_PAIRS_PER_PAIR = 40


@dataclass(frozen=True, eq=False)
class Region:
    """Any of `workloads` may be placed on any of `machines`.

    Attributes:
        problem: The problem.
        fixed: The replicas that stay as they are, with the daemons of the machines outside the region, and which of
            those machines are on. Its bought machines include copies of offers that may stay unbought.
        workloads: Those that may change. None is a daemon.
        machines: Those on which they may.
        from_valid_layout: Whether it was cut from a valid layout, so that the rules it cannot touch need no model.
    """

    problem: Problem
    fixed: Layout
    workloads: Ints
    machines: Ints
    from_valid_layout: bool = False

    @property
    def candidates(self) -> Ints:
        """Each machine's candidate, in the region or outside it."""
        return self.fixed.candidates

    @cached_property
    def machines_of_offer(self) -> dict[int, list[int]]:
        """By offer: the machines that are, or may be, bought from it."""
        declared = self.problem.declared
        machines = defaultdict(list)
        for machine, offer in enumerate(self.candidates[declared:].tolist(), declared):
            machines[offer].append(machine)
        return dict(machines)

    @cached_property
    def losses(self) -> list[tuple[Loss, list[int]]]:
        """Under `survive`: each domain, with its machines. That of a machine yet to be bought has no name."""
        losses = []
        for key in self.problem.survival.keys if self.problem.survival else ():
            domains = [self.problem.candidates[candidate].domain(key) for candidate in self.candidates.tolist()]
            machines_in = defaultdict(list)
            for machine, domain in enumerate(domains):
                if domain:
                    machines_in[domain].append(machine)
                elif key == "machine":
                    losses.append((Loss(key, ""), [machine]))
            losses += [(Loss(key, domain), machines) for domain, machines in machines_in.items()]
        return losses

    @cached_property
    def fixed_totals(self) -> Ints:
        """By workload: its fixed replicas."""
        return self.problem.totals(self.fixed.workload)

    @cached_property
    def _matched_running(self) -> Ints:
        return match_running(self.problem, self.fixed.workload, self.fixed.machine, self.fixed.devices)

    @cached_property
    def fixed_stays(self) -> Ints:
        """By workload: the fixed replicas that are where they run."""
        return self.problem.totals(self.fixed.workload[self._matched_running >= 0])

    @cached_property
    def homes(self) -> Counter[tuple[int, int, int]]:
        """By workload, machine and devices: the region's running replicas that no fixed one stands for."""
        problem = self.problem
        unmatched = np.setdiff1d(np.arange(len(problem.running_machine)), self._matched_running)
        unmatched = unmatched[np.isin(problem.running_machine[unmatched], self.machines)]
        columns = (problem.running_workload, problem.running_machine, problem.running_devices)
        return Counter(zip(*(column[unmatched].tolist() for column in columns), strict=True))

    @cached_property
    def room(self) -> Ints:
        """What each machine of the region has for more replicas, once it is on."""
        fixed_load = sum_by(self.fixed.machine, self.problem.demand[self.fixed.workload], len(self.candidates))
        return net_room(self.problem)[self.candidates[self.machines]] - fixed_load[self.machines]

    @cached_property
    def device_loads(self) -> dict[int, list[int]]:
        """By machine of the region: what is taken of each device. It is empty if no rule concerns GPUs."""
        problem, fixed = self.problem, self.fixed
        if not problem.devices:
            return {}
        loads = {machine: problem.device_loads(self.candidates[machine]) for machine in self.machines.tolist()}
        for replica in np.flatnonzero((fixed.devices > 0) & np.isin(fixed.machine, self.machines)):
            need = int(problem.gpu_need[fixed.workload[replica]])
            charge(loads[fixed.machine[replica]], need, int(fixed.devices[replica]))
        return loads

    @cached_property
    def most_placed(self) -> Ints:
        """By workload and machine of the region: the most replicas that could be added."""
        return self.most_fitting(self.room, (self.problem.high - self.fixed_totals)[self.workloads])

    def most_fitting(self, room: Ints, wanted: Ints) -> Ints:
        """Return, by workload and machine of the region, the most replicas that could be there by themselves.

        Args:
            room: By machine of the region and resource.
            wanted: By workload of the region: the most that are of use.
        """
        problem, candidates = self.problem, self.candidates[self.machines]
        is_allowed = problem.access[problem.profile[self.workloads]][:, candidates] != BARRED
        most = np.where(is_allowed, np.minimum(wanted, machine_caps(problem)[self.workloads])[:, None], 0)
        sizes = [*zip(problem.demand[self.workloads].T, room.T, strict=True)]
        sizes.append((problem.gpu_need[self.workloads], WHOLE_GPU * problem.gpu_count[candidates]))
        for demand, free in sizes:
            asking = demand > 0
            most[asking] = np.minimum(most[asking], free // demand[asking, None])
            most[:, free < 0] = 0
        return np.maximum(most, 0)


def neighbourhood(
    problem: Problem, layout: Layout, machines: Ints, lifted: Bools, offers: Ints, growing: Ints
) -> Region:
    """Return a region cut from a valid layout.

    Args:
        problem: The problem.
        layout: The layout.
        machines: Those of its machines that are in the region.
        lifted: Over its replicas: those that may change. All are on `machines`.
        offers: The region has one machine of each that may be bought.
        growing: Further workloads that may gain replicas there.
    """
    candidates = np.concatenate([layout.candidates, offers])
    machines = np.concatenate([machines, np.arange(len(layout.candidates), len(candidates))])
    is_daemon = problem.is_daemon[layout.workload]
    kept = ~np.where(is_daemon, np.isin(layout.machine, machines), lifted)
    on = np.concatenate([layout.on, np.zeros(len(offers), dtype=np.bool_)])
    fixed = Layout(candidates, on, layout.workload[kept], layout.machine[kept], layout.devices[kept], layout.commit)
    workloads = np.union1d(layout.workload[lifted & ~is_daemon], growing)
    return Region(problem, fixed, workloads, machines, from_valid_layout=True)


def _copies_needed(problem: Problem, offers: Ints, wanted: Ints, ceilings: Ceilings) -> Ints:
    """Return how many machines of each offer a best layout within the ceilings could need for `wanted` replicas."""
    by_profile = sum_by(problem.profile, wanted, len(problem.access))
    copies: Ints = by_profile @ (problem.access[:, offers] != BARRED)
    if problem.survival:
        # For each key, a spare may stand ready for each replica.
        copies *= 1 + len(problem.survival.keys)
    copies = np.maximum(ceilings.most_bought(offers, copies), pool_minimums(problem)[offers])
    for limit in purchase_limits(problem):
        limited = np.isin(offers, list(limit.candidates))
        copies[limited] = np.minimum(copies[limited], limit.ceiling)
    return copies


def _count_pairs(region: Region) -> int:
    """Return about how many variables a region's model has."""
    problem = region.problem
    shares_a_device = problem.gpu_need[region.workloads] % WHOLE_GPU > 0
    by_device = np.where(shares_a_device[:, None], problem.gpu_count[region.candidates], 0)
    pairs = int((1 + by_device)[region.most_placed > 0].sum())
    if not problem.survival:
        return pairs
    return pairs * (1 + len(region.losses))


def whole_problem(problem: Problem, rank: int, in_hand: ObjectiveVector, most_pairs: int) -> Region | None:
    """Return a region that holds a best layout for one rank, or None if it would be too large.

    Args:
        problem: The problem.
        rank: The rank's position. The earlier ones are held at their values in hand.
        in_hand: The objectives of a valid layout, or () if none is known.
        most_pairs: The most pairs of workload and machine, counting devices and fallbacks.
    """
    # A fallback is modelled only for replicas that are variables.
    staying = np.zeros(len(problem.running_machine), dtype=np.bool_)
    if not problem.survival:
        staying = Ceilings(problem, in_hand[:rank]).staying.replicas & (problem.running_devices != UNASSIGNED)
    wanted = problem.high - problem.totals(problem.running_workload[staying])
    workloads = np.flatnonzero(wanted)
    offers = useful_offers(problem)
    copies = _copies_needed(problem, offers, wanted, Ceilings(problem, in_hand[: rank + 1]))
    machines = problem.declared + int(copies.sum())
    if max(1, len(workloads)) * machines > _MOST_RAW_PAIRS_PER_PAIR * most_pairs:
        return None

    fixed = Layout(
        candidates=np.concatenate([np.arange(problem.declared), np.repeat(offers, copies)]),
        on=np.zeros(machines, dtype=np.bool_),
        workload=problem.running_workload[staying],
        machine=problem.running_machine[staying],
        devices=problem.running_devices[staying],
        commit=(),
    )
    region = Region(problem, fixed, workloads, np.arange(machines))
    return region if _count_pairs(region) <= most_pairs else None
