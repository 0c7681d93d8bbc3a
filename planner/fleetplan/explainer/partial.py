"""The most that can be placed when not everything can. A higher priority never yields to a lower one."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fleetplan.explainer.amend import recounted
from fleetplan.explainer.conflict import attempt, has_time, is_large
from fleetplan.explainer.lowering import helpers, lowered, lowered_rules, with_partners
from fleetplan.explainer.trim import trimmed
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints, TopologySpread
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import forced_by
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.portfolio.search import search

# Several priorities share one solve, by weights, while those stay this small.
_MOST_WEIGHT = 100_000
_LARGE_TRY_SECONDS = 1.0


class Partial(NamedTuple):
    # The same fleet and goals, asking only for what fits.
    problem: Problem
    layout: Layout
    # Whether it is proved that no more fits.
    proved: bool


def _totals(problem: Problem, layout: Layout) -> Ints:
    return problem.totals(layout.workload)


def left_out(problem: Problem, layout: Layout) -> dict[str, int]:
    """Return how many replicas of each workload's minimum a layout lacks."""
    lacking = problem.low - _totals(problem, layout)
    return {problem.workloads[each].name: int(lacking[each]) for each in np.flatnonzero(lacking > 0).tolist()}


class _Filler:
    """Raises the minimums from nothing, one priority after another, always holding a valid layout."""

    def __init__(self, problem: Problem, seed: int, workers: int | None) -> None:
        self.problem, self._seed, self._workers = problem, seed, workers
        # What may not move is not stopped either.
        self.low, self.proved = np.minimum(problem.low, problem.keepable * problem.pinned), True
        self.layout: Layout | None = None
        self._helpers = helpers(problem)
        # Some rules cannot hold with too few replicas. Such a workload stays out until it is known to fit.
        whole_or_none = (
            rule for rule in problem.all(TopologySpread) if rule.weight is None and forced_by(rule) is not None
        )
        self.absent = {rule.workload for rule in whole_or_none if problem.low[rule.workload]}
        self.absent -= set(np.flatnonzero(problem.pinned).tolist())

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
        low = self.low.copy()
        low[list(workloads)] = self.problem.low[list(workloads)]
        return low

    def _maximise(self, weights: Mapping[int, int], clock: Clock) -> Ints | None:
        """Place the greatest weight of replicas. Return each workload's count, if a layout was found."""
        problem, workloads = self.problem, []
        for index, each in enumerate(problem.workloads):
            high = each.high if index in self._helpers else int(problem.low[index])
            workloads.append(recounted(each, each.low, high, weights.get(index, 0)))
        fleet = replace(problem.fleet, workloads=tuple(workloads))
        stage = Problem(fleet, lowered_rules(problem, self.low, self.absent), ["replicas"])
        starts = self._starts
        if is_large(problem):
            # First fit twice: around everything that runs, and with lower priorities out of the way.
            wanted = self._wanting(weights)
            lower = set(np.flatnonzero((wanted == 0) & ~problem.is_daemon).tolist()) - self._helpers
            for absent in dict.fromkeys(map(frozenset, (self.absent, self.absent | lower))):
                greedy = first_layout(Problem(fleet, lowered_rules(problem, wanted, absent), ()), clock)
                starts.append(trimmed(stage, greedy))
        incumbent = search(stage, clock, seed=self._seed, workers=self._workers, start=starts)
        self.proved &= incumbent.finished
        self.layout = incumbent.solution.layout if incumbent.solution else self.layout
        return _totals(problem, incumbent.solution.layout) if incumbent.solution else None

    def _fill_by_halves(self, workloads: Sequence[int], clock: Clock) -> None:
        """Add whole groups of workloads where they fit. For `survive`, which a minimum itself makes harder."""
        self.proved = False
        group = with_partners(self.problem, workloads)
        wanted, absent = self._wanting(group), self.absent - group
        if not has_time(clock) or self.holds(wanted, absent, clock.part(clock.left / 4)):
            return
        if len(workloads) > 1:
            self._fill_by_halves(workloads[: len(workloads) // 2], clock)
            self._fill_by_halves(workloads[len(workloads) // 2 :], clock)
            return
        fits, fails = int(self.low[workloads[0]]), int(wanted[workloads[0]])
        while fails - fits > 1 and has_time(clock):
            wanted = wanted.copy()
            count = wanted[workloads[0]] = (fits + fails) // 2
            fits, fails = (count, fails) if self.holds(wanted, absent, clock.part(clock.left / 4)) else (fits, count)

    def _let_in(self, workloads: Sequence[int], clock: Clock) -> None:
        """Let in whichever absent workloads can have their fewest replicas. That may keep out more than it brings."""
        if not workloads:
            return
        self.proved = False
        if has_time(clock) and not self.holds(self.low, self.absent - {*workloads}, clock.part(clock.left / 3)):
            for half in (workloads[: len(workloads) // 2], workloads[len(workloads) // 2 :]) if workloads[1:] else ():
                self._let_in(half, clock)

    def fill(self, tiers: Sequence[Sequence[int]], clock: Clock) -> None:
        """Place as much as fits of these priorities, the highest first."""
        if self.problem.survival:
            for tier in tiers:
                self._fill_by_halves(tier, clock)
            return
        everyone = {each for tier in tiers for each in tier}
        wanted, seconds = self._wanting(everyone), clock.left / 4
        quick = clock.part(min(seconds, _LARGE_TRY_SECONDS) if is_large(self.problem) else seconds)
        # Asking for everything is what has already failed.
        if (wanted < self.problem.low).any() and self.holds(wanted, self.absent - everyone, quick):
            return
        self._let_in(sorted(self.absent & everyone), clock.part(clock.left / 2))
        weights, weight = dict[int, int](), 1
        for tier in reversed(tiers):
            weights |= dict.fromkeys(tier, weight)
            weight *= 1 + int(self.problem.high[list(tier)].sum())
        while weights and (totals := self._maximise(weights, clock.part(clock.left * 0.9))) is not None:
            # A replica past a minimum must not take the place of one within a minimum, so its worth is taken away.
            past = [each for each in weights if totals[each] > self.problem.low[each]]
            if past and has_time(clock):
                top = max(weights[each] for each in past)
                done, self.proved = [each for each in past if weights[each] == top], False
            else:
                done = list(weights)
            self.low[done] = np.minimum(totals, self.problem.low)[done]
            settled = set(done)
            weights = {each: weight for each, weight in weights.items() if each not in settled}


def _stages(filler: _Filler) -> list[list[list[int]]]:
    """Group the workloads by priority, highest first, and the priorities into solves."""
    problem, tiers = filler.problem, dict[int, list[int]]()
    for each in np.flatnonzero(problem.low).tolist():
        tiers.setdefault(problem.workloads[each].spec.priority, []).append(each)
    stages: list[list[list[int]]] = []
    weight = _MOST_WEIGHT
    for _, tier in sorted(tiers.items(), reverse=True):
        size = 1 + int(problem.high[tier].sum())
        if weight * size > _MOST_WEIGHT or is_large(problem) or filler.absent.intersection(tier):
            stages.append([])
            weight = 1
        stages[-1].append(tier)
        weight *= size
    return stages


def partial_search(problem: Problem, clock: Clock, *, seed: int = 0, workers: int | None = None) -> Partial | None:
    """Return the problem with its minimums lowered to the most that fits, or None if no layout at all is valid."""
    filler = _Filler(problem, seed, workers)
    stages = _stages(filler)
    for done, tiers in enumerate(stages):
        if has_time(clock):
            filler.fill(tiers, clock.part(clock.left / min(2, len(stages) - done)))
        else:
            filler.proved = False
    if filler.layout is None and has_time(clock):
        filler.holds(filler.low, filler.absent, clock)
    if filler.layout is None:
        return None
    return Partial(lowered(problem, filler.low, filler.absent, problem.goals), filler.layout, filler.proved)
