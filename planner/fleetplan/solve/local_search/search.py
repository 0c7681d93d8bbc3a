"""One run of the compiled local search, on the clock."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fleetplan import _core
from fleetplan._core import UNASSIGNED
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.placement.ordering import placing_rank
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.solve.clock import Clock
from fleetplan.solve.local_search.assignment import NO_HOME, Assignment
from fleetplan.solve.local_search.model import search_model, terms_of
from fleetplan.solve.local_search.scalarisation import Scalarisation

SEEDS = 2**62
# One core does about this much of the compiled core's counted work in a second.
_WORK_PER_SECOND = 1.2e8
# The clock is read after this much work, and after so many insertions.
_WORK_PER_CALL = int(0.04 * _WORK_PER_SECOND)
_INSERTIONS_PER_CALL = 2048
# In a timed run it is read about this often, if moves are as quick as counted.
_CALLS_PER_RUN = 8
# The counted work of setting a search up.
_SETUP_SECONDS, _SETUP_SECONDS_PER_REPLICA = 5e-4, 3e-7


class Slots(NamedTuple):
    """Places that are set aside, each on a `machine` for one replica of a `group`."""

    group_of_replica: Ints
    group: Ints
    machine: Ints


class _Replicas(NamedTuple):
    """Replicas by column, as `_core.LocalSearch` takes them."""

    workload: Ints
    machine: Ints
    home: Ints
    fixed: Bools
    home_devices: Ints


def _own_replicas(start: Assignment, staying: Bools) -> _Replicas:
    home = start.home_machine
    fixed = start.among(staying) | (start.problem.pinned[start.workload] & start.at_home)
    return _Replicas(start.workload, np.where(fixed, home, start.machine), home, fixed, start.home_devices)


def _daemon_replicas(start: Assignment, daemon: int) -> _Replicas:
    problem = start.problem
    on = start.open | ~problem.releasable[start.candidates]
    machines = np.flatnonzero(on & problem.daemons[daemon][start.candidates])
    return _Replicas(
        workload=np.full_like(machines, daemon),
        machine=machines,
        home=np.full_like(machines, NO_HOME),
        fixed=np.ones(len(machines), dtype=np.bool_),
        home_devices=np.zeros_like(machines),
    )


def _offset(start: Assignment, objective: Objective) -> float:
    """Return an objective less the core's total. With commitments, it is exact only if all open machines are busy."""
    problem = start.problem
    offset = terms_of(problem, objective).offset(problem.totals(start.workload))
    for part in objective.parts:
        if part.goal.follows_machines:
            alone, in_use = Objective((part,)), start.open_candidates
            prices = terms_of(problem, alone).machine
            assert prices is not None
            offset += float(alone.value_of_machines(problem, in_use)) - prices[in_use].sum()
    return offset


class LocalSearch:
    """Simulated annealing with adaptive penalties, by shifts and swaps, among an assignment's open machines.

    Args:
        start: Where it begins. Call `insert` before `run` if some replicas are unassigned.
        scalarisation: What it lowers, and what it must keep to.
        clock: Ends it, and is charged for its work.
        random: Gives its seed.

    Attributes:
        core: The compiled search, for reading its state and for tuning it.
        offsets: By objective of the search model: its value less the core's total.
    """

    def __init__(
        self, start: Assignment, scalarisation: Scalarisation, clock: Clock, random: np.random.Generator
    ) -> None:
        self._start = start
        self._scalarisation = scalarisation
        self._clock = clock
        self._work_charged = 0
        model = search_model(start.problem)
        parts = [_own_replicas(start, scalarisation.staying)]
        parts += [_daemon_replicas(start, daemon) for daemon in model.daemons]
        replicas = _Replicas(*map(np.concatenate, zip(*parts, strict=True)))
        self.core = _core.LocalSearch(
            model.core,
            candidate=start.candidates,
            open=start.open,
            stays_on=~start.problem.releasable[start.candidates],
            room=np.hstack([scalarisation.room, model.spare])[start.candidates],
            seed=int(random.integers(SEEDS)),
            **replicas._asdict(),
        )
        self.offsets = np.array([_offset(start, objective) for objective in model.objectives], dtype=np.float64)
        self.core.set_weights(scalarisation.lowered)
        self.core.set_ceilings(scalarisation.ceilings - self.offsets)
        clock.charge(_SETUP_SECONDS + _SETUP_SECONDS_PER_REPLICA * len(start.machine))

    def set_prices(self, lowered: float, held: float) -> None:
        """Say what one misplaced replica costs. See `Scalarisation.prices` for the arguments. Both start at 0."""
        self.core.set_prices(self._scalarisation.prices(lowered, held))

    def insert(self, tries: int, slots: Slots | None = None) -> None:
        """Place the unassigned replicas by greedy insertion, the hardest first. One that no machine may take stays so.

        Args:
            tries: How many machines to look at for each.
            slots: Places to fill before any other.
        """
        if slots:
            self.core.set_slots(*slots)
            self._insert_with(self.core.insert_into_slots, tries)
        self._insert_with(self.core.insert, tries)

    def _insert_with(self, insert: Callable[[Ints, int], None], tries: int) -> None:
        waiting = np.flatnonzero(self.current().machine == UNASSIGNED)
        rank = placing_rank(self._start.problem)[self._start.workload[waiting]]
        waiting = waiting[np.argsort(rank, kind="stable")]
        for first in range(0, len(waiting), _INSERTIONS_PER_CALL):
            if self._clock.left:
                insert(waiting[first : first + _INSERTIONS_PER_CALL], tries)
                self._charge()

    def _charge(self) -> None:
        self._clock.charge((self.core.work - self._work_charged) / _WORK_PER_SECOND)
        self._work_charged = self.core.work

    @property
    def found(self) -> bool:
        """Whether any state has been feasible."""
        return self.core.improvements > 0

    def run(self, seconds: float, *, until_feasible: bool = False) -> None:
        """Search on.

        Args:
            seconds: For how much counted time.
            until_feasible: Whether to stop once any state has been feasible.
        """
        end = self.core.work + max(1, int(seconds * _WORK_PER_SECOND))
        while self.core.work < end and self._clock.left and not (until_feasible and self.found):
            self.core.run(min(_WORK_PER_CALL, end - self.core.work), until_feasible=until_feasible)
            self._charge()
            if not self.core.can_move:
                break

    def run_for(self, seconds: float) -> None:
        """Search on for this long by the clock. Unlike counted time, that holds however slow a fleet's moves are."""
        clock, work = self._clock.part(seconds), max(1, int(seconds * _WORK_PER_SECOND / _CALLS_PER_RUN))
        while True:
            self.core.run(min(_WORK_PER_CALL, work), until_feasible=False)
            self._charge()
            if not clock.left or not self.core.can_move:
                return

    def current(self) -> Assignment:
        """Return the state as it is, feasible or not."""
        return self._with(self.core.machines())

    def best(self) -> Assignment:
        """Return the best feasible state. There must have been one."""
        return self._with(self.core.best_machines())

    def _with(self, machines: Ints) -> Assignment:
        return replace(self._start, machine=machines[: len(self._start.machine)])
