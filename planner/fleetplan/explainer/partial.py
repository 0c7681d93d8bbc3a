"""The most that can be placed when not everything can. A higher priority never yields to a lower one."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fleetplan.explainer.amend import recounted
from fleetplan.explainer.feasibility import attempt, has_time, is_large
from fleetplan.explainer.lowering import all_or_nothing, helped_by_extras, lowered, settled_for, with_partners
from fleetplan.explainer.trim import trimmed
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.portfolio.search import search

# Several priorities share one solve, by weights, while those stay this small.
_MOST_WEIGHT = 100_000
_LARGE_TRY_SECONDS = 1.0
# Shares of the time that is left.
_SHARE_PER_TRY = 1 / 4
_SHARE_PER_ADMISSION = 1 / 3
_SHARE_FOR_ADMISSIONS = 1 / 2
_SHARE_TO_MAXIMISE = 0.9
_SHARE_PER_BATCH = 1 / 2

# The workloads of one priority.
Tier = Sequence[int]


class Partial(NamedTuple):
    """The most that fits."""

    # The same fleet and goals, asking only for what fits.
    problem: Problem
    layout: Layout
    # Whether it is proved that no more fits.
    proved: bool


def _halves(workloads: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    middle = len(workloads) // 2
    return workloads[:middle], workloads[middle:]


def _counts(problem: Problem, tier: Tier) -> int:
    """Return how many different totals a tier's replicas can have."""
    return 1 + int(problem.high[list(tier)].sum())


def _lexicographic_weights(problem: Problem, tiers: Sequence[Tier]) -> dict[int, int]:
    """Weigh the workloads so that one replica of a tier outweighs all those of the tiers after it."""
    weights: dict[int, int] = {}
    weight = 1
    for tier in reversed(tiers):
        weights |= dict.fromkeys(tier, weight)
        weight *= _counts(problem, tier)
    return weights


class _Filler:
    """Lexicographic maximisation: raises the minimums from nothing, one priority after another.

    Attributes:
        low: The minimums that have been met so far.
        absent: The workloads that stay out until their fewest replicas are known to fit.
        layout: A valid layout for those, once there is one.
        proved: Whether every step so far was proved to be the best.
    """

    def __init__(self, problem: Problem, seed: int, workers: int | None) -> None:
        self.problem = problem
        # What may not move is not stopped either.
        self.low = np.where(problem.pinned, np.minimum(problem.low, problem.keepable), 0)
        self.absent = all_or_nothing(problem)
        self.layout: Layout | None = None
        self.proved = True
        self._seed = seed
        self._workers = workers
        self._helped_by_extras = helped_by_extras(problem)

    def holds(self, low: Ints, absent: set[int], clock: Clock) -> bool:
        """Take these minimums if they can be met."""
        found = attempt(lowered(self.problem, low, absent), clock, self._seed, self._starts)
        if found.layout is not None:
            self.low, self.absent, self.layout = low, absent, found.layout
        return found.layout is not None

    @property
    def _starts(self) -> list[Layout]:
        return [] if self.layout is None else [self.layout]

    def _wanting(self, workloads: Collection[int]) -> Ints:
        """Return the minimums so far, with these workloads' in full."""
        low = self.low.copy()
        low[list(workloads)] = self.problem.low[list(workloads)]
        return low

    def _weighted(self, weights: Mapping[int, int]) -> Problem:
        """Return the problem of placing the greatest weight of replicas, on top of the minimums so far."""
        problem, workloads = self.problem, []
        for index, workload in enumerate(problem.workloads):
            high = workload.high if index in self._helped_by_extras else int(problem.low[index])
            workloads.append(recounted(workload, workload.low, high, weights.get(index, 0)))
        fleet = replace(problem.fleet, workloads=tuple(workloads))
        return lowered(problem, self.low, self.absent, ["replicas"], fleet)

    def _greedy_starts(self, weighted: Problem, workloads: Collection[int], clock: Clock) -> Iterator[Layout]:
        """First fit twice: around everything that runs, and with lower priorities out of the way."""
        wanted = self._wanting(workloads)
        lower = set(np.flatnonzero((wanted == 0) & ~self.problem.is_daemon).tolist()) - self._helped_by_extras
        for absent in dict.fromkeys(map(frozenset, (self.absent, self.absent | lower))):
            asked = lowered(self.problem, wanted, absent, fleet=weighted.fleet)
            yield trimmed(weighted, first_layout(asked, clock))

    def _maximise(self, weights: Mapping[int, int], clock: Clock) -> Ints | None:
        """Place the greatest weight of replicas. Return each workload's count, if a layout was found."""
        weighted, starts = self._weighted(weights), self._starts
        if is_large(self.problem):
            starts += self._greedy_starts(weighted, weights, clock)
        incumbent = search(weighted, clock, seed=self._seed, workers=self._workers, start=starts)
        if not incumbent.finished:
            self.proved = False
        if incumbent.solution is None:
            return None
        self.layout = incumbent.solution.layout
        return self.problem.totals(self.layout.workload)

    def _fill_by_weight(self, weights: Mapping[int, int], clock: Clock) -> None:
        while weights:
            totals = self._maximise(weights, clock.part(clock.left * _SHARE_TO_MAXIMISE))
            if totals is None:
                return
            done = set(weights)
            # A replica past a minimum must not take the place of one within a minimum, so its worth is taken away.
            past = [workload for workload in weights if totals[workload] > self.problem.low[workload]]
            if past and has_time(clock):
                top = max(weights[workload] for workload in past)
                done = {workload for workload in past if weights[workload] == top}
                self.proved = False
            self.low[list(done)] = np.minimum(totals, self.problem.low)[list(done)]
            weights = {workload: weight for workload, weight in weights.items() if workload not in done}

    def _fill_by_halves(self, workloads: Sequence[int], clock: Clock) -> None:
        """Add whole groups of workloads where they fit. For `survive`, which a minimum itself makes harder."""
        self.proved = False
        group = with_partners(self.problem, workloads)
        wanted, absent = self._wanting(group), self.absent - group
        if not has_time(clock) or self.holds(wanted, absent, clock.part(clock.left * _SHARE_PER_TRY)):
            return
        if len(workloads) == 1:
            self._bisect_count(workloads[0], wanted, absent, clock)
            return
        for half in _halves(workloads):
            self._fill_by_halves(half, clock)

    def _bisect_count(self, workload: int, wanted: Ints, absent: set[int], clock: Clock) -> None:
        """Find the most replicas of one workload, short of those `wanted`, with which the other minimums hold."""
        fits, fails = int(self.low[workload]), int(wanted[workload])
        while fails - fits > 1 and has_time(clock):
            count = (fits + fails) // 2
            low = wanted.copy()
            low[workload] = count
            if self.holds(low, absent, clock.part(clock.left * _SHARE_PER_TRY)):
                fits = count
            else:
                fails = count

    def _let_in(self, workloads: Sequence[int], clock: Clock) -> None:
        """Let in whichever absent workloads can have their fewest replicas. That may keep out more than it brings."""
        self.proved = False
        if not has_time(clock):
            return
        all_fit = self.holds(self.low, self.absent.difference(workloads), clock.part(clock.left * _SHARE_PER_ADMISSION))
        if not all_fit and len(workloads) > 1:
            for half in _halves(workloads):
                self._let_in(half, clock)

    def _all_fit(self, workloads: set[int], clock: Clock) -> bool:
        """Try these workloads in full, briefly."""
        wanted = self._wanting(workloads)
        if (wanted >= self.problem.low).all():
            # Asking for everything is what has already failed.
            return False
        seconds = clock.left * _SHARE_PER_TRY
        if is_large(self.problem):
            seconds = min(seconds, _LARGE_TRY_SECONDS)
        return self.holds(wanted, self.absent - workloads, clock.part(seconds))

    def fill(self, tiers: Sequence[Tier], clock: Clock) -> None:
        """Place as much as fits of these priorities, the highest first."""
        if self.problem.survival:
            for tier in tiers:
                self._fill_by_halves(tier, clock)
            return
        workloads = {workload for tier in tiers for workload in tier}
        if self._all_fit(workloads, clock):
            return
        if waiting := sorted(self.absent & workloads):
            self._let_in(waiting, clock.part(clock.left * _SHARE_FOR_ADMISSIONS))
        self._fill_by_weight(_lexicographic_weights(self.problem, tiers), clock)


def _tiers(problem: Problem) -> list[Tier]:
    """Group the workloads that have a minimum by priority, the highest first."""
    by_priority = defaultdict(list)
    for workload in np.flatnonzero(problem.low).tolist():
        by_priority[problem.workloads[workload].spec.priority].append(workload)
    return [by_priority[priority] for priority in sorted(by_priority, reverse=True)]


def _batches(problem: Problem, absent: set[int]) -> list[list[Tier]]:
    """Group the tiers into those that can share one solve."""
    batches: list[list[Tier]] = []
    weight = _MOST_WEIGHT
    for tier in _tiers(problem):
        if weight * _counts(problem, tier) > _MOST_WEIGHT or is_large(problem) or absent.intersection(tier):
            batches.append([])
            weight = 1
        batches[-1].append(tier)
        weight *= _counts(problem, tier)
    return batches


def partial_search(problem: Problem, clock: Clock, *, seed: int = 0, workers: int | None = None) -> Partial | None:
    """Lower a problem's minimums to the most that fits. Return None if no layout at all is found to be valid.

    Args:
        problem: A problem that asks for too much.
        clock: When it ends, the most that was placed so far is returned.
        seed: The seed of each search.
        workers: The threads of each search. By default, one for each core.
    """
    filler = _Filler(problem, seed, workers)
    batches = _batches(problem, filler.absent)
    for tiers in batches:
        if not has_time(clock):
            filler.proved = False
            break
        share = 1.0 if tiers is batches[-1] else _SHARE_PER_BATCH
        filler.fill(tiers, clock.part(clock.left * share))
    if filler.layout is None and has_time(clock):
        filler.holds(filler.low, filler.absent, clock)
    if filler.layout is None:
        return None
    placed = np.minimum(problem.low, problem.totals(filler.layout.workload))
    return Partial(settled_for(problem, placed, filler.absent), filler.layout, filler.proved)
