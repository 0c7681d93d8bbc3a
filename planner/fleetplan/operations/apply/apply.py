"""Record that a plan's waves have been carried out. No real machine is changed."""

from collections.abc import Sequence
from pathlib import Path

from fleetplan.fleet.documents.plans import read_plan
from fleetplan.fleet.state.locate import state_path
from fleetplan.fleet.state.store import BusyError
from fleetplan.operations.apply.journal import open_journal
from fleetplan.operations.apply.progress import ALREADY_APPLIED, PlanProgress, Refusal
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.plan import Plan
from fleetplan_models.state import Application

# Long enough for another `apply` of a large fleet. An `execute` holds the state for much longer.
_WAIT_SECONDS = 20


def _refusal(progress: PlanProgress, last_wave: int) -> Refusal | None:
    if progress.finished:
        return ALREADY_APPLIED
    if progress.begun and progress.waves_done >= last_wave:
        return Refusal(f"the plan is already applied through wave {progress.waves_done}")
    return progress.refusal


def last_wave_of(plan: Plan, through_wave: int | None) -> int:
    """Return the number of the last wave to record or carry out."""
    waves = len(plan.waves or ())
    if through_wave is None:
        return waves
    if plan.waves is not None and not 1 <= through_wave <= waves:
        has = f"waves 1 to {waves}" if waves else "no waves"
        raise InputError(Diagnostic(field="--through-wave", message=f"is {through_wave}, and the plan has {has}"))
    return through_wave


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
    last_wave = last_wave_of(plan, through_wave)
    refused = Application(status="refused", state_file=str(state_path(path, env)), waves=waves)
    try:
        with open_journal(path, plan, env=env, rules=rules, allow_partial=allow_partial, wait=_WAIT_SECONDS) as journal:
            refused = refused.replace(done_before=journal.progress.waves_done, done=journal.progress.waves_done)
            if refusal := _refusal(journal.progress, last_wave):
                return refused.replace(reason=refusal.reason, violations=refusal.violations)
            journal.record_waves(last_wave)
    except BusyError as busy:
        return refused.replace(reason=str(busy))
    return refused.replace(status="applied" if last_wave == waves else "partial", done=last_wave)
