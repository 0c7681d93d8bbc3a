"""Which candidates pass a test, asking it once for each distinct reading."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import Bools, Ints, MachineTest
from fleetplan_models.resolved import ResolvedMachine


def number_values(values: Iterable[Hashable]) -> tuple[dict[Hashable, int], Ints]:
    """Number the distinct values in order of first sight, and return the numbering and each value's number."""
    numbers: dict[Hashable, int] = {}
    return numbers, np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


class Masks:
    """Remembers which of some candidates pass each set of tests."""

    def __init__(self, candidates: Sequence[ResolvedMachine]) -> None:
        self._candidates = candidates
        self._views: dict[Hashable, tuple[dict[Hashable, int], Ints]] = {}
        self._masks: dict[tuple[MachineTest, ...], Bools] = {}

    def passing(self, *tests: MachineTest) -> Bools:
        """Return the candidates that pass every test."""
        mask = self._masks.get(tests)
        if mask is None:
            if len(tests) == 1:
                mask = self._ask(tests[0])
            else:
                mask = np.ones(len(self._candidates), dtype=np.bool_)
                for test in tests:
                    mask &= self.passing(test)
            self._masks[tests] = read_only(mask)
        return mask

    def _ask(self, test: MachineTest) -> Bools:
        if test.view not in self._views:
            self._views[test.view] = number_values(map(test.read, self._candidates))
        readings, reading_of_candidate = self._views[test.view]
        passes = np.zeros(len(readings), dtype=np.bool_)
        if test.accepted is None:
            passes[:] = [test.mismatch(seen) is None for seen in readings]
        else:
            passes[[readings[value] for value in test.accepted if value in readings]] = True
        return passes[reading_of_candidate]
