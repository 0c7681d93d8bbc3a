"""Exchange a few machines for cheaper ones, or for none, so that the cuts still hold."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.machine_counts import are_available, score_counts
from fleetplan.solve.local_search.opening import machine_prices

_TINY = 1e-9
# Where displaced replicas are the toll, slack only breaks ties.
_SLACK_TIE_BREAK = 1e-3
# The counted work of drawing exchanges. A cell is one exchange under one cut.
_DRAW_SECONDS, _SECONDS_PER_CELL = 3e-4, 1e-8


class Exchange(NamedTuple):
    """The classes that each lose a machine, and those that each gain one."""

    closed: tuple[int, ...]
    opened: tuple[int, ...]

    @classmethod
    def net(cls, closed: list[int], opened: list[int], nothing: int) -> "Exchange":
        """Return the exchange without what is both `closed` and `opened`, and without the class `nothing`."""
        change = Counter(opened)
        change.subtract(closed)
        del change[nothing]
        return cls(tuple(sorted((-change).elements())), tuple(sorted((+change).elements())))

    def applied_to(self, counts: Ints) -> Ints:
        """Return counts of machines by class after the exchange."""
        after = counts.copy()
        np.subtract.at(after, list(self.closed), 1)
        np.add.at(after, list(self.opened), 1)
        return after


class _Samples(NamedTuple):
    """Classes that are drawn at random. Each sample is tried with each of the `options` as one more to open."""

    closed: Ints
    opened: Ints
    options: Ints


class Exchanges:
    """A sampled neighbourhood of counts of machines by class, ranked by the slack that each saving uses up.

    Args:
        level: Gives the classes, the cuts and the objective.
        random: Draws the samples.

    Attributes:
        failures: How often each exchange could not be repaired. Those fall back in the ranking.
    """

    def __init__(self, level: Level, random: np.random.Generator) -> None:
        self._level = level
        self._params = level.params.local_search.exchanges
        self._random = random
        self._classes = level.residual.classes
        # One class more stands for no machine.
        self._nothing = self._classes.count
        self._price = np.append(machine_prices(level)[self._classes.example], 0)
        self.failures: Counter[Exchange] = Counter()

    def choose(self, counts: Ints, need: Floats | None = None, displaced: Floats | None = None) -> Exchange | None:
        """Return a promising exchange, if one is found.

        Args:
            counts: The machines in use, by class.
            need: What the first cuts ask for, if not their own need.
            displaced: By class, the replicas that closing one more machine displaces, if those are limited.
        """
        level, params = self._level, self._params
        need = level.cuts.need if need is None else need
        supply = level.cuts.supply[: len(need)]
        enough = np.minimum(need, supply @ counts) - _TINY
        before = score_counts(level, counts)
        chosen, least = None, np.inf
        for position, exchange in enumerate(islice(self._ranked(counts, need, displaced), params.most_looked_at)):
            if position >= least:
                break
            handicap = position + params.failure_handicap * self.failures[exchange]
            after = exchange.applied_to(counts)
            possible = handicap < least and are_available(level.residual, after) and (supply @ after >= enough).all()
            if possible and score_counts(level, after) < before:
                chosen, least = exchange, handicap
        return chosen

    def _draw(self, counts: Ints) -> _Samples:
        params, random = self._params, self._random
        closable = np.flatnonzero(counts > self._classes.least)
        openable = np.flatnonzero(counts < self._classes.most)
        options = np.append(random.permutation(openable)[: params.most_options], self._nothing)
        closed = random.choice(closable, (params.samples, len(params.close_chances)))
        closed[random.random(closed.shape) > params.close_chances] = self._nothing
        opened = random.choice(options, params.samples)
        opened[random.random(params.samples) > params.open_two_chance] = self._nothing
        return _Samples(closed, opened, options)

    def _tightest_cuts(self, counts: Ints, need: Floats) -> tuple[Floats, Floats]:
        """Return their supply, by class and cut, and their need."""
        supply = self._level.cuts.supply[: len(need)]
        tightest = np.argsort(supply @ counts / (need + _TINY), kind="stable")[: self._params.most_cuts]
        return np.vstack([supply[tightest].T, np.zeros(len(tightest))]), need[tightest]

    def _strain(self, slack: Floats, need: Floats) -> Floats:
        """A barrier that grows as any cut's slack runs out."""
        strain: Floats = (1 / (slack.clip(0) / (need + 1) + self._params.least_slack)).sum(axis=-1)
        return strain

    def _ranked(self, counts: Ints, need: Floats, displaced: Floats | None) -> Iterator[Exchange]:
        """Yield sampled exchanges that save, first those with the least toll for their saving."""
        if (counts <= self._classes.least).all():
            return
        supply, need = self._tightest_cuts(counts, need)
        closed, opened, options = self._draw(counts)
        slack = np.append(counts, 0) @ supply - need
        # By sample and option.
        slack_after = (slack - supply[closed].sum(axis=1) + supply[opened])[:, None] + supply[options]
        saving = (self._price[closed].sum(axis=1) - self._price[opened])[:, None] - self._price[options]
        keeps_cuts = (slack_after >= np.minimum(slack, 0) - _TINY).all(axis=2)
        sample, option = np.nonzero((saving > _TINY) & keeps_cuts)

        toll = self._strain(slack_after[sample, option], need) - self._strain(slack, need)
        if displaced is not None:
            toll = np.append(displaced, 0)[closed[sample]].sum(axis=1) + _SLACK_TIE_BREAK * toll
        self._level.clock.charge(_DRAW_SECONDS + _SECONDS_PER_CELL * slack_after.size)
        for best in np.argsort(toll / saving[sample, option], kind="stable").tolist():
            both_opened = [int(opened[sample[best]]), int(options[option[best]])]
            yield Exchange.net(closed[sample[best]].tolist(), both_opened, self._nothing)
