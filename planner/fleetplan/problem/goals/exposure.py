"""What `risk` asks of each workload, and how far a placement falls short of that."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import lookup
from fleetplan.problem.goals.presence import Presence
from fleetplan.problem.layout import Layout
from fleetplan.problem.placement.caps import domain_caps, machine_caps
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import BARRED, OPEN, Problem
from fleetplan.problem.rules.closures import IsUp
from fleetplan.problem.staying import rank_within
from fleetplan.problem.tallies import OUTSIDE

# A workload is to stay in as many zones and on as many machines as it has, up to these.
_MOST_KEPT = {"zone": 3, "machine": 2}


def _live_breadth(problem: Problem, over: str, candidates: Ints, workload: Ints, machines: Ints) -> Ints:
    """Count each workload's domains. Only a job leaves replicas on machines that are down, and those give none."""
    if problem.fleet.job:
        up = problem.masks.passing(IsUp())[candidates[machines]]
        workload, machines = workload[up], machines[up]
    return Presence(problem, over, candidates, workload, machines).breadth


class Breadth(NamedTuple):
    """How many domains of one key each workload is to end in.

    Attributes:
        over: The key.
        wanted: By workload: that number.
        at_stake: The same, but 0 where the rules alone make sure of it.
    """

    over: str
    wanted: Ints
    at_stake: Ints

    def shortfall(self, problem: Problem, layout: Layout) -> Ints:
        """Return how many domains each workload is short of in a layout."""
        if not self.wanted.any():
            return self.wanted
        found = _live_breadth(problem, self.over, layout.candidates, layout.workload, layout.machine)
        return np.asarray((self.wanted - found).clip(0))


def _sure_zones(problem: Problem) -> Ints:
    """Return how many zones the hard rules put each workload in, at the least."""
    zone, low = problem.tallies.scope("zone").of_candidate, problem.low.tolist()
    reach = problem.access != BARRED
    always_zoned = ~reach[:, zone == OUTSIDE].any(axis=1)[problem.profile]
    sure = np.where(always_zoned, np.minimum(problem.low, 1), 0).tolist()
    for workload, cap in domain_caps(problem, "zone").items():
        if always_zoned[workload]:
            sure[workload] = -(-low[workload] // max(1, cap.replicas))
    confined: dict[tuple[int, int], bool] = {}
    for row in problem.tallies.spreads:
        rule, workload = row.rule, row.rule.workload
        if rule.over != "zone" or rule.weight is not None or rule.members != (workload,):
            continue
        key = int(problem.profile[workload]), id(row.eligible)
        if key not in confined:
            confined[key] = bool(always_zoned[workload] and row.eligible[reach[key[0]]].all())
        # While some zone is empty, none holds more than the skew.
        for most in (rule.max_skew, rule.max_per_domain) if confined[key] else ():
            if most is not None:
                sure[workload] = max(sure[workload], min(len(row.domains), -(-low[workload] // max(1, most))))
        sure[workload] = max(sure[workload], rule.min_domains)
    return np.array(sure, dtype=np.int64)


def _breadth(problem: Problem, over: str) -> Breadth:
    declared = np.arange(problem.declared)
    before = _live_breadth(problem, over, declared, problem.running_workload, problem.running_machine)
    wanted = np.minimum(np.minimum(before, problem.low), _MOST_KEPT[over])
    leaves_some_down = problem.fleet.job and not problem.masks.passing(IsUp()).all()
    if leaves_some_down or not wanted.any():
        return Breadth(over, wanted, wanted)
    sure = -(-problem.low // np.maximum(1, machine_caps(problem))) if over == "machine" else _sure_zones(problem)
    return Breadth(over, wanted, np.where(wanted > sure, wanted, 0))


@per_object
def breadths(problem: Problem) -> tuple[Breadth, ...]:
    """Return the zones, and then the machines, that each workload is to keep."""
    return tuple(_breadth(problem, over) for over in _MOST_KEPT) if len(problem.running_machine) else ()


def breadths_at_stake(problem: Problem) -> list[Breadth]:
    """Return those of `breadths` that some valid layout might fall short of."""
    return [breadth for breadth in breadths(problem) if breadth.at_stake.any()]


class Unsized(NamedTuple):
    """The candidates of unknown size, and the workloads with requests that could start on one."""

    candidates: Bools
    workloads: Bools


@per_object
def unsized(problem: Problem) -> Unsized:
    """Return where a replica may start with nothing to show that it fits."""
    candidates = np.array([candidate.allocatable is None for candidate in problem.candidates], dtype=np.bool_)
    workloads = (problem.access[:, candidates] == OPEN).any(axis=1)[problem.profile] & ~problem.is_daemon
    if workloads.any():
        workloads &= [any(workload.requests.values()) for workload in problem.workloads]
    return Unsized(candidates, workloads)


def running_on(problem: Problem, workload: Ints, machines: Ints) -> Ints:
    """Return how many replicas of each workload run on the machine that is paired with it."""
    width = max(problem.declared, int(machines.max(initial=0)) + 1)
    pairs, counts = np.unique(problem.running_workload * width + problem.running_machine, return_counts=True)
    return lookup(pairs, counts, workload * width + machines)


def unsized_arrivals(problem: Problem, layout: Layout) -> Ints:
    """Return the positions in a layout of the replicas with requests that are new to an unsized machine."""
    found = unsized(problem)
    replicas = np.flatnonzero(found.workloads[layout.workload] & found.candidates[layout.candidates[layout.machine]])
    if not len(replicas):
        return replicas
    workload, machines = layout.workload[replicas], layout.machine[replicas]
    earlier = rank_within(workload * len(layout.candidates) + machines)
    return np.asarray(replicas[earlier >= running_on(problem, workload, machines)])
