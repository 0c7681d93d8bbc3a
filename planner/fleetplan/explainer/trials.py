"""Try a relaxation: cheaply on the conflict's own rules, and then by solving the whole changed fleet."""

from collections.abc import Callable, Sequence
from itertools import chain

from fleetplan.explainer.amend import amended
from fleetplan.explainer.conflict import MOST_SHRUNK, Conflict
from fleetplan.explainer.feasibility import Attempt, attempt, has_time, is_large
from fleetplan.explainer.relaxations import Relaxation
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.problem.subsets import in_force, subproblem
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan_models.conflict import Remedy
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

# Of the time that is left.
SHARE_PER_TRIAL = 1 / 5
_MOST_SECONDS_ON_CORE = 1.0
# The search that follows first fit on a large fleet.
_LARGE_SECONDS = 1.5
_LARGE_SECONDS_PER_REPLICA = 5e-5
_MOST_IN_CORE = 2 * MOST_SHRUNK
# How fast the steps grow: where a bisection follows, and where none does.
_EXACT_GROWTH = 2
_ROUGH_GROWTH = 3


def _least_step(first: int, last: int, works: Callable[[int], bool], *, exactly: bool) -> int | None:
    """Exponential search from `first` for a step that works, and then, if `exactly`, bisection for the least."""
    growth = _EXACT_GROWTH if exactly else _ROUGH_GROWTH
    failed, step = first - 1, first
    while not works(step):
        if step == last:
            return None
        failed, step = step, min(last, step * growth)
    while exactly and step - failed > 1:
        middle = (failed + step) // 2
        if works(middle):
            step = middle
        else:
            failed = middle
    return step


def _core_fleet(problem: Problem, present: Sequence[int]) -> Fleet | None:
    """Return the fleet with only these workloads and those that they name, if that is a small fleet."""
    fleet, kept = problem.fleet, list(present)
    for workload in kept:
        spec = fleet.workloads[workload].spec
        named = chain.from_iterable(map(fleet.peers, (*spec.colocate_with, *spec.separate_from)))
        kept += [other for other in dict.fromkeys(named) if other not in kept]
        if len(kept) > _MOST_IN_CORE:
            return None
    workloads = tuple(fleet.workloads[workload].spec for workload in sorted(kept))
    core = fleet.spec.replace(workloads=workloads, disruption_budgets=(), sets=(), traffic=())
    try:
        resolve_fleet(core)
    except InputError:
        return fleet.spec
    return core


class Trials:
    """Checks relaxations of one conflict. Whatever a command added to the problem, or dropped, holds in each check.

    Args:
        problem: The infeasible problem.
        conflict: Its conflict.
        clock: Bounds all the checks together.
        seed: The seed of each search.

    Attributes:
        present: The workloads of the conflict.
        core: The fleet cut down to those, or None if they are too many for that to help.
    """

    def __init__(self, problem: Problem, conflict: Conflict, clock: Clock, seed: int) -> None:
        self.problem = problem
        self.conflict = conflict
        self.clock = clock
        self.seed = seed
        self.present = in_force(problem, conflict.rules).workloads
        self.core = _core_fleet(problem, self.present)
        self._sources = {rule.source for rule in conflict.rules}

    def _changed(self, fleet: Fleet, remedy: Remedy) -> Problem | None:
        if not has_time(self.clock):
            return None
        try:
            resolved = resolve_fleet(amended(fleet, remedy.amendments))
        except InputError:
            return None
        return self.problem.on_fleet(resolved, goals=())

    def after(self, remedy: Remedy) -> Problem | None:
        """Return the problem once a remedy is made, with no goals. None if that is bad input, or time has run out."""
        return self._changed(self.problem.fleet.spec, remedy)

    def _may_end_conflict(self, core: Fleet, remedy: Remedy) -> bool:
        if (changed := self._changed(core, remedy)) is None:
            return False
        part = subproblem(changed, (rule for rule in changed.primitives if rule.source in self._sources))
        seconds = min(_MOST_SECONDS_ON_CORE, self.clock.left * SHARE_PER_TRIAL)
        return not attempt(part, self.clock.part(seconds), self.seed).infeasible

    def least_for_conflict(self, relaxation: Relaxation) -> int | None:
        """Return the least step after which the conflict's own rules could hold."""
        if (core := self.core) is None:
            return relaxation.first

        def works(step: int) -> bool:
            return self._may_end_conflict(core, relaxation.at_step(step))

        return _least_step(relaxation.first, relaxation.last, works, exactly=True)

    def _attempt(self, remedy: Remedy, start: Sequence[Layout] = ()) -> Attempt:
        if (changed := self.after(remedy)) is None:
            return Attempt(None, infeasible=False)
        if not is_large(changed):
            return attempt(changed, self.clock.part(self.clock.left * SHARE_PER_TRIAL), self.seed, start)
        # First fit settles most changes, so it may take what time it needs. A search after it is kept short.
        start = start or [first_layout(changed, self.clock)]
        seconds = _LARGE_SECONDS + _LARGE_SECONDS_PER_REPLICA * int(changed.low.sum())
        return attempt(changed, self.clock.part(seconds), self.seed, start)

    def suffices(self, remedy: Remedy) -> bool:
        """Tell whether a valid layout of the whole fleet is found once a remedy is made."""
        return self._attempt(remedy).layout is not None

    def checked(self, relaxation: Relaxation, first: int) -> Remedy | None:
        """Return the least remedy from step `first` up that gives the whole fleet a valid layout."""
        refuted = first - 1 if self.core else 0

        def works(step: int) -> bool:
            nonlocal refuted
            found = self._attempt(relaxation.at_step(step), relaxation.start)
            if found.infeasible:
                refuted = max(refuted, step)
            return found.layout is not None

        if (step := _least_step(first, relaxation.last, works, exactly=not is_large(self.problem))) is None:
            return None
        remedy = relaxation.at_step(step)
        return remedy if refuted >= step - 1 else remedy.replace(message=f"{remedy.message} (a smaller change may do)")
