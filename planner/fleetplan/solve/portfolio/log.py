"""What the search says of itself through `logging`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction

from fleetplan.solve.incumbent import Incumbent, Solution

_log = logging.getLogger(__package__)


def _number(value: Fraction) -> str:
    return f"{float(value):.8g}"


def values_of(incumbent: Incumbent, solution: Solution) -> str:
    """Describe `solution` by its value for each goal that `incumbent` ranks."""
    names = incumbent.problem.goals
    return ", ".join(f"{name} {_number(solution.goals[name])}" for name in names) or "a valid layout"


class SearchLog:
    """Logs the phases of one search, each with where the search stands after it.

    A search with no goals, or with excluded layouts, is one of the many that answer a single question. It logs at
    DEBUG, and any other at INFO.

    Args:
        incumbent: The search's.
    """

    def __init__(self, incumbent: Incumbent) -> None:
        self._incumbent = incumbent
        is_probe = not incumbent.objectives or bool(incumbent.excluded)
        self._severity = logging.DEBUG if is_probe else logging.INFO

    def say(self, message: str, *values: object) -> None:
        """Log a `message`, with `values` for its placeholders."""
        _log.log(self._severity, message, *values)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Log, under `name`, how long the block took and what is known after it."""
        clock = self._incumbent.clock
        began = clock.now
        yield
        if _log.isEnabledFor(self._severity):
            self.say("%s took %.2f s: %s", name, clock.now - began, self._standing())

    def _standing(self) -> str:
        incumbent = self._incumbent
        if incumbent.solution is None:
            return "proved infeasible" if incumbent.infeasible else "no valid layout yet"
        values = values_of(incumbent, incumbent.solution)
        if incumbent.finished:
            return f"{values}; proved optimal"
        bounds = ", ".join(f"{goal} {_number(bound)}" for goal, bound in incumbent.bounds().items())
        return f"{values}; bounds: {bounds or 'none'}"
