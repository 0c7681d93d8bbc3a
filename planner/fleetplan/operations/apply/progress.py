"""How far a plan has come, and whether it may begin or go on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fleetplan.fleet.state.basis import basis_of, digest_of
from fleetplan.operations.apply.footprint import changes_under, files_digest
from fleetplan.operations.apply.rest import Step, fitted, rest_of, violations_of_rest
from fleetplan.operations.load import Sources
from fleetplan.verifier import broken_rules
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.state import Underway
from fleetplan_models.verdicts import Violation
from fleetplan_models.words import listed

_CHANGES_NAMED = 3


class Refusal(NamedTuple):
    """Why a plan is not one to carry out."""

    reason: str
    violations: tuple[Violation, ...] = ()


ALREADY_APPLIED = Refusal("the plan is already applied")


def _stale(since: str, changes: str = "") -> str:
    return f"the fleet or its state has changed since {since}{f' ({changes})' if changes else ''}; plan again"


def steps_of(plan: Plan, names: Mapping[str, str]) -> list[Step]:
    """Return every action of a plan, with the real names of bought machines in the place of the plan's."""
    return [
        Step(number, position, action.replace(machine=names[action.machine]) if action.machine in names else action)
        for number, wave in enumerate(plan.waves or (), start=1)
        for position, action in enumerate(wave)
    ]


def split_steps(plan: Plan, underway: Underway | None) -> tuple[list[Step], list[Step]]:
    """Return the steps that are done, and those that are left."""
    if underway is None:
        return [], steps_of(plan, {})
    begun = {(underway.done + 1, position) for position in underway.actions}
    done: list[Step] = []
    left: list[Step] = []
    for step in steps_of(plan, underway.names):
        is_done = step.wave <= underway.done or (step.wave, step.position) in begun
        (done if is_done else left).append(step)
    return done, left


@dataclass(frozen=True)
class PlanProgress:
    """A plan against a fleet and its state.

    Attributes:
        sources: The fleet and its state.
        plan: The whole plan.
        underway: What the state says of it, if it was begun.
        allow_partial: Whether a plan that leaves replicas out may begin.
    """

    sources: Sources
    plan: Plan
    underway: Underway | None
    allow_partial: bool = False

    @property
    def fleet(self) -> Fleet:
        """The fleet as it stands."""
        return self.sources.fleet

    @property
    def begun(self) -> bool:
        """Whether the state has recorded anything of the plan."""
        return self.underway is not None

    @property
    def finished(self) -> bool:
        """Whether the state has recorded all of it."""
        return self.underway is not None and self.underway.done == self.underway.waves

    @property
    def is_under_way(self) -> bool:
        """Whether it is begun, and not finished."""
        return self.begun and not self.finished

    @property
    def waves_done(self) -> int:
        """How many whole waves are recorded."""
        return self.underway.done if self.underway else 0

    def done(self) -> list[Step]:
        """Return the steps that are recorded."""
        return split_steps(self.plan, self.underway)[0]

    def left(self) -> list[Step]:
        """Return the steps that are not."""
        return split_steps(self.plan, self.underway)[1]

    @cached_property
    def _unfitted_rest(self) -> Plan:
        return rest_of(self.plan, self.left(), self.underway.names) if self.underway else self.plan

    @cached_property
    def rest(self) -> Plan:
        """What is left of the plan, from where the fleet stands. Waves that are done are empty."""
        return fitted(self.fleet, self._unfitted_rest) if self.underway else self.plan

    @cached_property
    def refusal(self) -> Refusal | None:
        """Why the plan may not begin or go on. One that is finished has none."""
        if self.underway is None:
            return self._refusal_to_begin()
        return None if self.finished or self._is_unchanged(self.underway) else self.check_rest()

    def _is_unchanged(self, underway: Underway) -> bool:
        if underway.footprint is None:
            return underway.basis == basis_of(self.fleet)
        return underway.footprint.files == files_digest(self.sources)

    def _refusal_to_begin(self) -> Refusal | None:
        plan, is_partial = self.plan, self.plan.status == "partial"
        if not plan.succeeded and not (self.allow_partial and is_partial):
            remedy = "; pass --allow-partial to take it as it is" if is_partial else ""
            return Refusal(f"the plan is {plan.status}, so it is not one to carry out{remedy}")
        if plan.waves is None:
            return Refusal("the plan has no waves")
        if plan.basis not in (None, basis_of(self.fleet)):
            return Refusal(_stale("the plan was made"))
        if violations := broken_rules(self.fleet, plan):
            return Refusal("the plan breaks a rule", tuple(violations))
        return None

    def check_rest(self) -> Refusal | None:
        """Hold what is left of a plan that was begun to the fleet as it stands, even if that has not changed."""
        assert self.underway is not None
        footprint, names = self.underway.footprint, self.underway.names
        if footprint is None and not self._is_unchanged(self.underway):
            return Refusal(_stale(f"wave {self.waves_done} was applied"))
        if footprint and (changes := list(changes_under(self.sources, self._unfitted_rest, footprint, names))):
            return Refusal(_stale("the plan was begun", listed(changes, _CHANGES_NAMED)))
        if violations := violations_of_rest(self.fleet, self.rest):
            return Refusal(_stale("the plan was begun", "the rest of it breaks a rule"), tuple(violations))
        return None


def progress_of(sources: Sources, plan: Plan, *, allow_partial: bool = False) -> PlanProgress:
    """Return how far a plan has come.

    Args:
        sources: The fleet and its state.
        plan: The plan.
        allow_partial: Whether a plan that leaves replicas out may begin.
    """
    last = sources.state.last if sources.state else None
    if last is None or last.plan != digest_of(plan):
        return PlanProgress(sources, plan, None, allow_partial)
    # The fleet was seen to be just as the plan found it, whatever the state says was done.
    is_undone = (sources.contradicted or not plan.waves) and plan.basis in (None, basis_of(sources.fleet))
    return PlanProgress(sources, plan, None if is_undone else last, allow_partial)
