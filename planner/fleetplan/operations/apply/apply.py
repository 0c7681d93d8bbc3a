"""Record that a plan's waves have been carried out. No real machine is changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.documents.plans import read_plan
from fleetplan.fleet.state.basis import basis_of, digest_of
from fleetplan.fleet.state.overlay import with_state
from fleetplan.fleet.state.store import locked, state_path, write_state
from fleetplan.operations.apply.record import record
from fleetplan.operations.load import Sources, read_sources
from fleetplan.operations.plan.assemble import violations_of
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.state import Application, State, Underway
from fleetplan_models.verdicts import Violation


class _Refusal(NamedTuple):
    """Why nothing is recorded."""

    reason: str
    violations: tuple[Violation, ...] = ()


def _stale(since: str) -> _Refusal:
    return _Refusal(f"the fleet or its state has changed since {since}; plan again")


def _refusal_to_begin(fleet: Fleet, plan: Plan, allow_partial: bool) -> _Refusal | None:
    is_partial = plan.status == "partial"
    if not plan.succeeded and not (allow_partial and is_partial):
        remedy = "; pass --allow-partial to take it as it is" if is_partial else ""
        return _Refusal(f"the plan is {plan.status}, so it is not one to carry out{remedy}")
    if plan.waves is None:
        return _Refusal("the plan has no waves")
    if plan.basis not in (None, basis_of(fleet)):
        return _stale("the plan was made")
    if violations := violations_of(fleet, plan):
        return _Refusal("the plan breaks a rule", tuple(violations))
    return None


def _refusal_to_continue(fleet: Fleet, underway: Underway, last_wave: int) -> _Refusal | None:
    if underway.done == underway.waves:
        return _Refusal("the plan is already applied")
    if underway.done >= last_wave:
        return _Refusal(f"the plan is already applied through wave {underway.done}")
    if underway.basis != basis_of(fleet):
        return _stale(f"wave {underway.done} was applied")
    return None


def _last_wave(plan: Plan, through_wave: int | None) -> int:
    """Return the number of the last wave to record."""
    waves = len(plan.waves or ())
    if through_wave is None:
        return waves
    if plan.waves is not None and not 1 <= through_wave <= waves:
        has = f"waves 1 to {waves}" if waves else "no waves"
        raise InputError(Diagnostic(field="--through-wave", message=f"is {through_wave}, and the plan has {has}"))
    return through_wave


def _underway(state: State | None, plan: Plan) -> Underway | None:
    """Return how far a plan has come, if some of its waves are the last thing that the state recorded."""
    if plan.waves and state and state.last and state.last.plan == digest_of(plan):
        return state.last
    return None


def _state_after(sources: Sources, plan: Plan, done: int, last_wave: int) -> State:
    """Return the state with the waves after the first `done` recorded, up to the last one asked for."""
    waves = plan.waves or ()
    before = sources.state or State(serial=0, workloads={})
    after = record(sources.declared, sources.fleet, before, plan, waves[done:last_wave])
    # Digesting checks the fleet with its new state, so that none is written that would not open.
    basis = basis_of(with_state(sources.declared, after))
    finished = last_wave == len(waves)
    underway = Underway(plan=digest_of(plan), waves=len(waves), done=last_wave, basis=None if finished else basis)
    return after.model_copy(update={"last": underway})


def apply(
    path: str | Path,
    plan: Plan | str | Path,
    *,
    through_wave: int | None = None,
    allow_partial: bool = False,
    env: str | None = None,
    rules: Sequence[CustomRule] = (),
) -> Application:
    """Record a plan's waves in a fleet's state file. Called again with the same plan, it carries on.

    Args:
        path: The fleet's file, folder or yah workspace.
        plan: The plan, or its file.
        through_wave: The last wave that has been carried out. By default, all have.
        allow_partial: Whether to accept a plan that leaves replicas out.
        env: The environment of a yah workspace.
        rules: Custom rules that the plan was made under.
    """
    if not isinstance(plan, Plan):
        plan = read_plan(plan)
    waves = len(plan.waves or ())
    last_wave = _last_wave(plan, through_wave)
    file = state_path(path, env)
    with locked(file):
        sources = read_sources(Path(path), env=env, rules=rules)
        if underway := _underway(sources.state, plan):
            done = underway.done
            refusal = _refusal_to_continue(sources.fleet, underway, last_wave)
        else:
            done = 0
            refusal = _refusal_to_begin(sources.fleet, plan, allow_partial)
        result = Application(status="refused", state_file=str(file), waves=waves, done_before=done, done=done)
        if refusal:
            return result.replace(reason=refusal.reason, violations=refusal.violations)
        write_state(_state_after(sources, plan, done, last_wave), file)
    return result.replace(status="applied" if last_wave == waves else "partial", done=last_wave)
