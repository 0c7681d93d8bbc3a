"""Column generation: find the loads that the master's duals ask for."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np

from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.master import TINY, Master
from fleetplan.solve.column_generation.pricing import Pricer

_TRIES, _MOST_EFFORT = 60, 16
# A round adds loads up to this share of the rows: more would cost the solver more pivots than they save rounds.
_LOADS_PER_ROW = 0.25
# A gain below this share of the objective is a stall.
_TOLERANCE = 1e-4
# Exact pricing is tried when at most this many classes are awake, for this long each.
_MOST_EXACT, _EXACT_SECONDS = 4, 0.08


class Columns:
    def __init__(self, master: Master, random: np.random.Generator) -> None:
        self.master, self._random = master, random
        self._loader = Pricer(master.residual, int(random.integers(2**62)))
        # By class: the rounds that it still sits out.
        self._resting = np.zeros(len(master.cap), dtype=np.int64)
        # The duals, smoothed over the rounds.
        self._centre: Floats | None = None
        self._exact_wait, self._exact_backoff = 0, 2

    def _gain(self, kind: int, load: Ints) -> float:
        """Return a load's worth, as a multiple of its machine's rent."""
        master = self.master
        return float(master.values(kind, master.duals)[load].sum() / (master.rents[kind] + 1e-9))

    def _search(self, clock: Clock, effort: int) -> int:
        """Add loads that would lower the objective. Return how many."""
        master, random, in_use = self.master, self._random, defaultdict(list)
        for index in np.flatnonzero(master.amounts > TINY).tolist():
            in_use[master.patterns[index].kind].append(master.patterns[index].load)
        self._centre = master.duals if self._centre is None or effort > 1 else (self._centre + master.duals) / 2
        tempting, nothing = self._centre.copy(), np.zeros(0, dtype=np.int64)

        def find(kind: int) -> Ints:
            # A load in use just pays its rent, so any improvement on it is a gain.
            starts = in_use[kind] if in_use[kind] and random.random() < 0.7 else [nothing]
            start, values = starts[random.integers(len(starts))], master.values(kind, tempting)
            return self._loader.heuristic(kind, values, master.cap[kind], start, _TRIES * effort, clock)

        self._resting -= 1
        loads = {
            kind: find(kind) for kind in np.flatnonzero((self._resting <= 0) | (effort > 1)).tolist() if clock.left
        }
        gains = {kind: self._gain(kind, load) for kind, load in loads.items()}
        quota, added = max(4, int(_LOADS_PER_ROW * len(master.duals))), 0
        gainful = sorted((kind for kind in gains if gains[kind] > 1 + TINY), key=lambda kind: -gains[kind])
        # A class sits out some rounds, the more the further it is from those that gave this round's loads.
        par = gains[gainful[quota // 2]] if len(gainful) > quota // 2 else 1.0
        for kind, gain in gains.items():
            self._resting[kind] = 0 if gain >= 0.99 * par else int(min(12, 2 + 60 * (1 - gain / par)))
        queue = deque(gainful[: quota // 2])
        while queue and added < quota and clock.left:
            kind = queue.popleft()
            load = loads.pop(kind) if kind in loads else find(kind)
            if self._gain(kind, load) > 1 + TINY and master.add(kind, load):
                # Each load makes its rows less tempting, so that one round's loads complement each other.
                tempting[master.zone_row[kind, load]] *= 0.7
                queue.append(kind)
                added += 1
        return added

    def _limit(self, kind: int, seconds: float, clock: Clock) -> tuple[float, Ints]:
        master = self.master
        values = master.values(kind, master.duals)
        return self._loader.exact(kind, values, master.cap[kind], master.rents[kind], seconds, clock)

    def _search_exactly(self, clock: Clock) -> int:
        """Add the very best loads, for as long as they can be proved in time, and otherwise ever more rarely."""
        kinds, added = np.flatnonzero(self._resting <= 0).tolist(), 0
        self._exact_wait -= 1
        for kind in kinds if len(kinds) <= _MOST_EXACT and self._exact_wait < 0 and not self.master.short else ():
            limit, load = self._limit(kind, _EXACT_SECONDS, clock)
            added += self.master.add(kind, load)
            if limit > (1 + _TOLERANCE) * max(1.0, self._gain(kind, load)) * (self.master.rents[kind] + 1e-9):
                self._exact_wait, self._exact_backoff = self._exact_backoff, min(24, 2 * self._exact_backoff)
                break
        return added

    def improve(self, clock: Clock, effort: int = 1) -> bool:
        """Price a solved master, harder if that finds nothing. Return whether it changed."""
        added = self._search_exactly(clock) + self._search(clock, effort)
        if not added and not self.master.short:
            self._exact_wait = 0
            added = self._search(clock, 4 * effort) or self._search_exactly(clock)
        return bool(added + self.master.raise_fines(1.15 if added else 3))

    def converge(self, clock: Clock, patience: int) -> Iterator[None]:
        """Solve and price, yielding between rounds. After `patience` stalls try harder, and in the end give up."""
        master, effort, stalls, best = self.master, 1, 0, math.inf
        while master.solve(clock):
            margin = _TOLERANCE * abs(master.value)
            stalls, best = (0, master.value) if master.short or master.value < best - margin else (stalls + 1, best)
            if stalls >= patience:
                effort, stalls = 4 * effort, 0
            settled = not master.short and master.value <= master.least + margin
            if settled or effort > _MOST_EFFORT or not self.improve(clock, effort):
                return
            yield

    def proved_cut(self, clock: Clock) -> Cuts | None:
        """Return the cut that a solved master's duals prove. It rests on limits of loads, never on loads found."""
        classes = len(self.master.cap)
        seconds = min(0.1, clock.left / 3 / classes)
        limits = [self._limit(kind, seconds, clock)[0] for kind in range(classes) if clock.left]
        return self.master.cut(np.array(limits)) if len(limits) == classes else None
