"""When a level that is not proved should yield the rest of its time to a later one."""

from fractions import Fraction

from fleetplan.solve.level import Level


class Stagnation:
    """Watches one level. It has stagnated once it is next to its bound, and has long gone without a gain.

    Args:
        level: A level that has just begun.
    """

    def __init__(self, level: Level) -> None:
        self._level = level
        self._params = level.params.schedule
        self._began = self._last_gain = level.clock.now
        self._patience = self._params.stagnation_share * level.clock.left
        self._value = self._current()
        later = level.incumbent.objectives[level.rank + 1 :]
        self._has_heir = not level.seeking and any(
            not each.tie_break and each.can_vary(level.problem) for each in later
        )

    def _current(self) -> Fraction | None:
        found = None if self._level.seeking else self._level.incumbent.solution
        return found.objectives[self._level.rank] if found else None

    def __call__(self) -> bool:
        """Tell whether it has stagnated."""
        value, now = self._current(), self._level.clock.now
        if value != self._value:
            self._value, self._last_gain = value, now
        if not self._has_heir or value is None:
            return False
        if now - self._last_gain < max(self._patience, self._last_gain - self._began):
            return False
        bound = self._level.incumbent.lower_bound(self._level.rank)
        return bound is not None and value - bound <= self._params.stagnation_gap * abs(value)
