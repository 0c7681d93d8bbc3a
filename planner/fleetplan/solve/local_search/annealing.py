"""Lower a goal that depends on where each replica is, on the machines that the earlier goals leave."""

from collections.abc import Generator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from fleetplan.solve.bounds.evictions import crowded
from fleetplan.solve.incumbent import Solution
from fleetplan.solve.level import SET_GOALS, Engine, Level, PatternSolution
from fleetplan.solve.local_search.aims import WALKED_GOALS, room_within, stage_aims
from fleetplan.solve.local_search.clearing import cleared
from fleetplan.solve.local_search.draft import LEFT_OUT, Draft, draft_of
from fleetplan.solve.local_search.growth import grow
from fleetplan.solve.local_search.lineup import Slots, attachment, follow_sketch, line_up, open_counts, sketch_counts
from fleetplan.solve.local_search.repair import walk_until_sound
from fleetplan.solve.local_search.trims import Trimmer
from fleetplan.solve.local_search.walker import Walker, layout_of_draft
from fleetplan.solve.presolve.sizes import sizes

# The price of a typical loss to begin with, and the mean heat of a round as a share of its price.
_PRICE, _HEAT = 0.3, 0.15
_STEPS = 16


class Annealing:
    def __init__(self, level: Level) -> None:
        self._level, self._residual, self._random = level, level.residual, level.random()
        self._trimmer = Trimmer(level, self._random)
        self._bound_set = any(goal in self._residual.held for goal in SET_GOALS)

    @property
    def _found(self) -> Solution:
        found = self._level.incumbent.solution
        assert found is not None
        return found

    def _affordable(self, draft: Draft) -> bool:
        return not self._trimmer.score(draft.candidates[draft.open])[0]

    def _widest(self) -> Draft:
        """Return the best layout's draft, with every further machine open that costs the earlier goals nothing."""
        problem = self._level.problem
        draft = draft_of(problem, self._found.layout)
        usable = sizes(problem).usable[draft.candidates]
        for more in (usable, usable & ~problem.releasable[draft.candidates]):
            if self._affordable(wider := draft.with_machines(draft.open | more, draft.candidates[:0])):
                return wider
        return draft

    def _other_machines(self, draft: Draft) -> Draft:
        """Return the draft on machines that promise more, if there are any."""
        level, problem, random = self._level, self._level.problem, self._random
        if self._bound_set and level.goal in ("moves", "replicas"):
            counts = self._trimmer.propose(open_counts(self._residual, draft), 10 ** random.uniform(-3.5, -1.5))
            other = (
                None
                if counts is None
                else line_up(self._residual, draft, counts, attachment(self._residual, draft, random))
            )
        else:
            needy = (
                np.flatnonzero(draft.machine == LEFT_OUT) if level.goal == "replicas" else draft.dissatisfied(problem)
            )
            if level.goal != "replicas" and not len(needy):
                needy = np.flatnonzero(draft.machine >= 0)[::8]
            needy = random.permutation(needy)[: int(np.ceil(len(needy) * random.random() ** (4 * self._bound_set)))]
            lack = 1.2 * sizes(problem).demand[draft.workload[needy]].sum(axis=0, dtype=np.float64)
            other = grow(problem, draft, needy, lack, self._trimmer.price + 1e-9, random, preferences=True)
        return other if other and self._affordable(other) else draft

    def _offer(self, walker: Walker) -> None:
        self._level.incumbent.offer(layout_of_draft(self._level.problem, walker.draft()))

    def _round(
        self, draft: Draft, seconds: float, price: float, heat: float, slots: Slots | None = None
    ) -> Generator[None, None, bool]:
        """Cool from `heat` to nothing, then let the price fall until the last faults go. Return whether they did."""
        level = self._level
        aims = stage_aims(level, draft, price)
        walker = Walker(level.problem, draft, aims, level.clock, int(self._random.integers(2**62)), slots)
        for step in range(_STEPS):
            walker.retune(heat=price * heat * (1 - step / (_STEPS - 1)), focus=0.5)
            walker.run(seconds / _STEPS, until_sound=False)
            yield
        for _ in range(_STEPS):
            if not walker.faults:
                break
            price /= 2
            walker.retune(prices=stage_aims(level, draft, price).prices, focus=0.9)
            walker.run(seconds / _STEPS / 2, until_sound=False)
            yield
        if walker.saves:
            self._offer(walker)
        return not walker.faults

    def _follow(self, pattern_solution: PatternSolution, draft: Draft, seconds: float) -> Engine:
        """Fill in a sketch, without its last machines if rounding has taken it past what is held."""
        residual, (kinds, loads) = self._residual, pattern_solution
        count = len(kinds)
        while count and self._trimmer.score_counts(sketch_counts(residual, kinds[:count]))[0]:
            count -= 1
        if count:
            draft, slots = follow_sketch(
                residual,
                draft,
                PatternSolution(kinds[:count], loads[:count]),
                attachment(residual, draft, self._random),
            )
            yield from self._round(draft, seconds, 0.05, 0.0, slots)

    def _flatten(self, draft: Draft, reach: Fraction, patience: float) -> Generator[None, None, bool]:
        """Ask for a `balance` this share of the way to its floor. Return whether it was had."""
        level, highest = self._level, self._found.objectives[self._level.rank]
        share = highest - (highest - (level.incumbent.lower_bound(level.rank) or 0)) * reach
        aims = replace(stage_aims(level, draft), room=room_within(level.problem, share, strictly=True))
        walker = Walker(level.problem, draft, aims, level.clock, int(self._random.integers(2**62)))
        if (yield from walk_until_sound(level, walker, patience)):
            self._offer(walker)
        return self._found.objectives[level.rank] < highest

    def run(self) -> Engine:
        level, random = self._level, self._random
        seconds, reach, effort = 0.02 + 4e-6 * len(self._found.layout.machine), Fraction(1, 2), 1.0
        price, turn = _PRICE, 0
        while True:
            draft, before, turn = self._widest(), self._found.objectives[level.rank], turn + 1
            length = min(seconds * effort, 0.3 * level.clock.left + 0.01)
            if turn % 2 == 0 and (self._bound_set or level.problem.fleet.offers):
                draft = self._other_machines(draft)
            if pattern_solution := level.take_pattern_solution():
                yield from self._follow(pattern_solution, draft, max(length / 4, 4 * seconds))
            elif level.goal == "moves" and turn % 3 == 0 and crowded(level.problem):
                yield from self._round(cleared(self._residual, draft, random), length / 2, price, 0.0)
            elif level.goal in WALKED_GOALS:
                tried = price * 2 ** random.normal(0, 0.7), _HEAT * random.uniform(0, 2) * (turn > 2)
                sound = yield from self._round(draft, length, *tried)
                if self._found.objectives[level.rank] < before:
                    price = tried[0]
                elif not sound:
                    # On a large, full fleet a high price keeps some fault alive somewhere.
                    price = min(price, tried[0]) / 3
                effort *= 1.5
            elif not (yield from self._flatten(draft, reach, effort)):
                reach, effort = (reach / 3, effort) if reach > Fraction(1, 500) else (Fraction(1, 8), effort * 2)
            yield
