"""Choose counts of machines by class: from the linear program with some slack, or by small exchanges that save."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.level import SET_GOALS, Level

# The classes that lose a machine, and those that gain one.
Trim = tuple[tuple[int, ...], tuple[int, ...]]
_SAMPLES = 24
_MOST_OPTIONS, _MOST_CUTS, _MOST_TIDYING = 150, 48, 12
_TINY = 1e-9


class Trimmer:
    def __init__(self, level: Level, random: np.random.Generator) -> None:
        self._level, self._random, self._classes = level, random, level.residual.classes
        problem = level.problem
        cost = problem.pricing.list_price * problem.releasable
        # By host: what being in use adds to the stage's goal, commitments aside.
        self.price: Floats = np.ones(len(cost)) if level.goal == "machines" else cost
        self.failures: Counter[Trim] = Counter()
        self._held = {goal: most for goal, most in level.residual.held.items() if goal in SET_GOALS}

    def losses(self, candidates: Ints) -> dict[str, Fraction]:
        """Return the goals that follow from the candidates of the machines in use."""
        problem = self._level.problem
        on = np.concatenate([np.flatnonzero(~problem.releasable), candidates[problem.releasable[candidates]]])
        return {"cost": problem.pricing.cost(on), "machines": Fraction(len(candidates))}

    def score(self, candidates: Ints) -> tuple[Fraction, Fraction]:
        """Return how far machines are past what is held, and then the stage's goal."""
        losses = self.losses(candidates)
        past = sum((max(Fraction(0), losses[goal] - most) for goal, most in self._held.items()), Fraction(0))
        return past, losses.get(self._level.goal, Fraction(0))

    def score_counts(self, counts: Ints) -> tuple[Fraction, Fraction]:
        return self.score(np.repeat(self._classes.example, counts))

    def _padded(self, cuts: Cuts, slack: float) -> Cuts:
        spare = (cuts.supply @ self._classes.most - cuts.need).clip(0)
        return cuts._replace(
            need=cuts.need + np.minimum(slack * cuts.need, 0.9 * spare), extra=cuts.extra * (1 + slack)
        )

    def propose(self, counts: Ints, slack: float) -> Ints | None:
        """Return the best counts that leave `slack` to spare everywhere, staying near these where it costs little."""
        level, cuts = self._level, self._padded(self._level.cuts, slack)
        supply = CoveringLp(level.residual)
        supply.add_cuts(cuts)
        weights = self.price[self._classes.example] if level.goal in SET_GOALS else np.ones(len(counts))
        lean = 1e-3 * (weights + 1e-3 * weights.mean() + _TINY)
        terms = [supply.term(level.objective)]
        for used, count, weight in zip(supply.used, counts.tolist(), lean.tolist(), strict=True):
            terms.append(weight * self._random.uniform(0.5, 1) * (added := supply.variable(0, np.inf)))
            supply.require(added >= used - count)
        if "moves" in level.problem.goals and (running := len(level.problem.running_machine)):
            terms.append(3 * float(lean @ counts) / running * supply.term(Objective.of("moves")))
        supply.solver.Minimize(supply.solver.Sum(terms))
        if supply.solve(level.clock) != "solved":
            return None
        exact = supply.counts()
        optional = np.zeros(cuts.extra.shape[1])
        optional[list(supply.optional)] = [each.solution_value() for each in supply.optional.values()]
        counts = np.ceil(exact - 1e-6).astype(np.int64)
        # Rounding up may break what is held. Then the machines that were wanted least go again.
        for kind in np.argsort(exact - counts, kind="stable")[: np.count_nonzero(counts > exact + 1e-6)].tolist():
            counts[kind] -= self.score_counts(counts)[0] > 0 or not self._possible(counts)
        need = (cuts.need + cuts.extra @ optional) * (1 - 1e-6)
        # Under a limit on moves the program has already spent them all.
        for _ in range(_MOST_TIDYING if level.goal in SET_GOALS and "moves" not in level.residual.held else 0):
            if not level.clock.left or not (trim := self.choose(counts, need)):
                break
            counts = applied(counts, trim)
        return counts

    def _possible(self, counts: Ints) -> bool:
        if (counts < self._classes.least).any() or (counts > self._classes.most).any():
            return False
        by_candidate = np.append(counts, 0)[self._classes.of_candidate]
        return all(
            by_candidate[list(purchase_limit.candidates)].sum() <= purchase_limit.ceiling
            for purchase_limit in self._level.problem.purchase_limits
        )

    def _exchanges(self, counts: Ints, need: Floats, stays: Floats | None) -> Iterator[Trim]:
        """Yield sampled exchanges that save, first those that use up the least slack for their saving."""
        random, classes, cuts = self._random, self._classes, self._level.cuts
        closable, openable = np.flatnonzero(counts > classes.least), np.flatnonzero(counts < classes.most)
        if not len(closable):
            return
        tightest = np.argsort(cuts.supply[: len(need)] @ counts / (need + _TINY), kind="stable")[:_MOST_CUTS]
        # The last class stands for no machine.
        supply, need = np.vstack([cuts.supply[tightest].T, np.zeros(len(tightest))]), need[tightest]
        price, nothing = np.append(self.price[classes.example], 0), len(counts)
        options = np.append(random.permutation(openable)[:_MOST_OPTIONS], nothing)
        closed = random.choice(closable, (_SAMPLES, 3))
        closed[:, 1:][random.random((_SAMPLES, 2)) > (0.5, 0.15)] = nothing
        first = np.where(random.random(_SAMPLES) < 0.35, random.choice(options, _SAMPLES), nothing)
        slack = counts @ supply[:-1] - need
        after = (slack - supply[closed].sum(axis=1) + supply[first])[:, None] + supply[options]
        saving = (price[closed].sum(axis=1) - price[first])[:, None] - price[options]
        sample, option = np.nonzero((saving > _TINY) & (after >= np.minimum(slack, 0) - _TINY).all(axis=2))

        def strain(room: Floats) -> Floats:
            strains: Floats = (1 / (room.clip(0) / (need + 1) + 0.003)).sum(axis=-1)
            return strains

        toll = strain(after[sample, option]) - strain(slack)
        if stays is not None:
            toll = np.append(stays, 0)[closed[sample]].sum(axis=1) + 1e-3 * toll
        self._level.clock.charge(3e-4 + 1e-8 * after.size)
        for index in np.argsort(toll / saving[sample, option], kind="stable").tolist():
            sides = closed[sample[index]], (first[sample[index]], options[option[index]])
            out, into = (Counter(int(kind) for kind in side if kind != nothing) for side in sides)
            yield tuple(sorted((out - into).elements())), tuple(sorted((into - out).elements()))

    def choose(self, counts: Ints, need: Floats | None = None, stays: Floats | None = None) -> Trim | None:
        """Return a promising exchange. `stays` gives, by class, the moves that closing one more machine would force."""
        score, chosen, least = self.score_counts(counts), None, np.inf
        cuts = self._level.cuts
        need = cuts.need if need is None else need
        supply = cuts.supply[: len(need)]
        enough = np.minimum(need, supply @ counts) - _TINY
        for position, trim in enumerate(self._exchanges(counts, need, stays)):
            if position > min(least, 200):
                break
            after, handicap = applied(counts, trim), position + 12 * self.failures[trim]
            if (
                handicap < least
                and self._possible(after)
                and (supply @ after >= enough).all()
                and self.score_counts(after) < score
            ):
                chosen, least = trim, handicap
        return chosen


def applied(counts: Ints, trim: Trim) -> Ints:
    closed, opened = (np.bincount(np.array(side, dtype=np.int64), minlength=len(counts)) for side in trim)
    return counts - closed + opened
