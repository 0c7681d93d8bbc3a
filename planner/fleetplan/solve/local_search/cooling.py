"""One round of simulated annealing."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from fleetplan.solve.level import Level
from fleetplan.solve.local_search.assignment import Assignment
from fleetplan.solve.local_search.scalarisation import scalarise
from fleetplan.solve.local_search.search import LocalSearch, Slots
from fleetplan.solve.local_search.stakes import stakes_of
from fleetplan.solve.params.local_search import CoolingParams


class Round(NamedTuple):
    """A start, and how to cool it.

    Attributes:
        seconds: How long it cools.
        heat: From 0, for the last temperature throughout, to 1, for one at which even large replicas move.
    """

    start: Assignment
    seconds: float
    heat: float = 0.0
    slots: Slots | None = None


def _between(first: float, last: float, progress: float) -> float:
    """Interpolate geometrically."""
    return float(first * (last / first) ** progress)


class _PriceControl:
    """Multiplicative increase and decrease, with a quick start."""

    def __init__(self, params: CoolingParams, steps: float) -> None:
        self._params = params
        self._change = params.price_change ** math.sqrt(max(1.0, params.steps / steps))
        self._rise = params.first_price_change
        self.price = params.first_price

    def update(self, *, has_leeway: bool) -> None:
        """Raise the price if more violations can be borne, and else lower it."""
        if has_leeway:
            self.price = min(self._params.most_price, self.price * self._rise)
        else:
            self.price = max(self._params.least_price, self.price / self._change)
            self._rise = self._change


class Cooling:
    """Geometric cooling, with the objective's price under feedback control.

    The best states lie at the edge of what is feasible, and are reached from outside it. So the price rises while fewer
    machines and rules are violated than a target, and falls while more are. That target falls to none.

    Args:
        level: Gives the objective, the clock and the tuning.
        random: Seeds each search.
    """

    def __init__(self, level: Level, random: np.random.Generator) -> None:
        self._level = level
        self._params = level.params.local_search.cooling
        self._random = random
        self._stakes = stakes_of(level.problem, level.objective)

    def run(self, planned: Round) -> Generator[None, None, Assignment | None]:
        """Return the best feasible assignment that a round meets, if any."""
        level = self._level
        scalarisation = scalarise(level, min(1.0, self._stakes.small))
        search = LocalSearch(planned.start, scalarisation, level.clock, self._random)
        search.set_prices(self._params.first_price, level.params.local_search.prices.held)
        search.insert(level.params.local_search.repair.insertion_tries, planned.slots)
        if self._stakes.large > self._params.uneven_stakes * self._stakes.small:
            search.core.favour(self._stakes.by_workload)
        price = yield from self._cool(search, planned)
        yield from self._mend(search, price, planned.seconds)
        return search.best() if search.found else None

    def _step_seconds(self, seconds: float) -> float:
        params = self._params
        usual = min(params.longest_step, max(params.shortest_step, seconds / params.steps))
        return min(usual, seconds / params.least_steps)

    def _cool(self, search: LocalSearch, planned: Round) -> Generator[None, None, float]:
        """Return the last price."""
        params, clock = self._params, self._level.clock.part(planned.seconds)
        least_held = self._level.params.local_search.prices.held
        coldest = params.last_temperature * self._stakes.small
        hottest = _between(coldest, params.first_temperature * self._stakes.large, planned.heat)
        violable = max(1.0, params.violated_share * np.count_nonzero(planned.start.open))
        most_violations = _between(1.0, violable, max(planned.heat, params.least_heat))
        step_seconds = self._step_seconds(planned.seconds)
        control = _PriceControl(params, steps=planned.seconds / step_seconds)

        search.core.tuning.focus = params.focus
        while clock.left and search.core.can_move:
            progress = 1 - min(1.0, clock.left / planned.seconds)
            temperature = control.price * _between(hottest, coldest, progress)
            search.core.tuning.temperature = temperature
            search.set_prices(control.price, max(least_held, params.held_temperatures * temperature))
            search.run_for(step_seconds)
            target = _between(most_violations, params.last_violations, progress)
            control.update(has_leeway=search.core.violations < target)
            yield
        return control.price

    def _mend(self, search: LocalSearch, price: float, seconds: float) -> Generator[None, None, None]:
        """With no temperature, halve the price until the last violations go."""
        params, held = self._params, self._level.params.local_search.prices.held
        search.core.tuning.temperature = 0
        search.core.tuning.focus = params.mending_focus
        for _ in range(params.mending_steps):
            search.set_prices(price, held)
            search.run_for(params.mending_share * seconds / params.mending_steps)
            if not search.core.violations:
                break
            price /= 2
            yield
