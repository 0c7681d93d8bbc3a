"""Try a remedy: cheaply on the conflict's own rules, and then by solving the whole changed fleet."""

from collections.abc import Callable, Sequence

from fleetplan.explainer.amend import amended
from fleetplan.explainer.conflict import MOST_SHRUNK, Attempt, Conflict, attempt, has_time, is_large
from fleetplan.explainer.relaxations import Relaxation
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import PurchaseLimit
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.custom import SECTION
from fleetplan.problem.rules.registry import compile_rules
from fleetplan.problem.subsets import in_force, subproblem
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan_models.conflict import Remedy
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

_OWN_SECTIONS = {*Fleet.model_fields, SECTION}


def _least_step(first: int, last: int, works: Callable[[int], bool], *, exactly: bool) -> int | None:
    """Stride up from `first` until a step works, and then, if `exactly`, close in on the least that does."""
    failed, step = first - 1, first
    while not works(step):
        if step == last:
            return None
        failed, step = step, min(last, step * (2 if exactly else 3))
    while exactly and step - failed > 1:
        middle = (failed + step) // 2
        failed, step = (failed, middle) if works(middle) else (middle, step)
    return step


def _core_fleet(problem: Problem, present: list[int]) -> Fleet | None:
    """Return the fleet with only these workloads and those that they name, if that is a small fleet."""
    fleet, kept = problem.fleet, list(present)
    for each in kept:
        spec = fleet.workloads[each].spec
        named = (other for peer in (*spec.colocate_with, *spec.separate_from) for other in fleet.peers(peer))
        kept += [other for other in dict.fromkeys(named) if other not in kept]
        if len(kept) > 2 * MOST_SHRUNK:
            return None
    core = fleet.spec.replace(
        workloads=tuple(fleet.workloads[each].spec for each in sorted(kept)), disruption_budgets=()
    )
    try:
        resolve_fleet(core)
    except InputError:
        return fleet.spec
    return core


class Trials:
    def __init__(self, problem: Problem, conflict: Conflict, clock: Clock, seed: int) -> None:
        self.problem, self.conflict, self.clock, self.seed = problem, conflict, clock, seed
        self.present = in_force(problem, conflict.rules)[1]
        self.core = _core_fleet(problem, self.present)
        self._sources = {rule.source for rule in conflict.rules}

    def after(self, remedy: Remedy) -> Problem | None:
        """Compile the changed fleet, with no goals and with the rules that a command added. None if it is bad input."""
        try:
            resolved = resolve_fleet(amended(self.problem.fleet.spec, remedy.amendments))
        except InputError:
            return None
        shift, rules = len(resolved.machines) - self.problem.declared, compile_rules(resolved)
        for rule in self.problem.primitives:
            if rule.source.section not in _OWN_SECTIONS:
                moved = isinstance(rule, PurchaseLimit) and rule._replace(
                    candidates=tuple(candidate + shift for candidate in rule.candidates)
                )
                rules.append(moved or rule)
        return Problem(resolved, rules, ())

    def _may_end_conflict(self, core: Fleet, remedy: Remedy) -> bool:
        if not has_time(self.clock):
            return False
        try:
            resolved = resolve_fleet(amended(core, remedy.amendments))
        except InputError:
            return False
        bound = Problem(resolved, [rule for rule in compile_rules(resolved) if rule.source in self._sources], ())
        part = subproblem(bound, bound.primitives)
        return not attempt(part, self.clock.part(min(1.0, self.clock.left / 5)), self.seed).infeasible

    def least_for_conflict(self, knob: Relaxation) -> int | None:
        """Return the least step after which the conflict's own rules could hold."""
        if (core := self.core) is None:
            return knob.first
        return _least_step(knob.first, knob.last, lambda at: self._may_end_conflict(core, knob.turn(at)), exactly=True)

    def _attempt(self, changed: Problem, start: Sequence[Layout]) -> Attempt:
        if not is_large(changed):
            return attempt(changed, self.clock.part(self.clock.left / 5), self.seed, start)
        # First fit settles most changes, so it may take what time it needs. A search after it is kept short.
        start = start or [first_layout(changed, self.clock)]
        return attempt(changed, self.clock.part(1.5 + 5e-5 * int(changed.low.sum())), self.seed, start)

    def suffices(self, remedy: Remedy) -> bool:
        changed = self.after(remedy) if has_time(self.clock) else None
        return changed is not None and self._attempt(changed, ()).layout is not None

    def checked(self, knob: Relaxation, first: int) -> Remedy | None:
        """Return the least remedy from step `first` up that gives the whole fleet a valid layout."""
        large = is_large(self.problem)
        refuted = first - 1 if self.core else 0

        def works(step: int) -> bool:
            nonlocal refuted
            if not has_time(self.clock) or (changed := self.after(knob.turn(step))) is None:
                return False
            found = self._attempt(changed, knob.start)
            refuted = max(refuted, step * found.infeasible)
            return found.layout is not None

        if (step := _least_step(first, knob.last, works, exactly=not large)) is None:
            return None
        remedy = knob.turn(step)
        return remedy if refuted >= step - 1 else remedy.replace(message=f"{remedy.message} (a smaller change may do)")
