"""Record that a plan's waves have been carried out. No real machine is changed."""

from collections.abc import Sequence
from pathlib import Path

from fleetplan.fleet.documents.plans import read_plan
from fleetplan.fleet.state.basis import basis_of, digest_of
from fleetplan.fleet.state.overlay import with_state
from fleetplan.fleet.state.store import locked, state_path, write_state
from fleetplan.operations.apply.record import record
from fleetplan.operations.load import Sources, read_sources
from fleetplan.operations.plan.assemble import violations_of
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.plan import Plan
from fleetplan_models.state import Application, State, Underway
from fleetplan_models.verdicts import Violation

_STALE = "the fleet or its state has changed since {}; plan again"


def _objection(sources: Sources, plan: Plan, allow_partial: bool) -> tuple[str | None, Sequence[Violation]]:
    """Say why a plan cannot be begun."""
    if not plan.succeeded and not (allow_partial and plan.status == "partial"):
        way_out = "; pass --allow-partial to take it as it is" if plan.status == "partial" else ""
        return f"the plan is {plan.status}, so it is not one to carry out{way_out}", ()
    if plan.waves is None:
        return "the plan has no waves", ()
    if plan.basis not in (None, basis_of(sources.fleet)):
        return _STALE.format("the plan was made"), ()
    violations = violations_of(sources.fleet, plan)
    return "the plan breaks a rule" if violations else None, violations


def apply(
    path: str | Path,
    plan: Plan | str | Path,
    *,
    through_wave: int | None = None,
    allow_partial: bool = False,
    env: str | None = None,
    rules: Sequence[CustomRule] = (),
) -> Application:
    """Record a plan's waves, all or the first `through_wave`, in the state file of the fleet at `path`.

    Called again with the same plan, it carries on from the last wave recorded.
    """
    plan = plan if isinstance(plan, Plan) else read_plan(plan)
    waves, digest, file = plan.waves or (), digest_of(plan), state_path(path, env)
    if through_wave is not None and plan.waves is not None and not 1 <= through_wave <= len(waves):
        message = f"is {through_wave}, and the plan has " + (f"waves 1 to {len(waves)}" if waves else "no waves")
        raise InputError(Diagnostic(field="--through-wave", message=message))
    last = len(waves) if through_wave is None else through_wave
    with locked(file):
        sources = read_sources(Path(path), env, True, rules)
        before = sources.state or State(serial=0, workloads={})
        known = before.last if before.last and before.last.plan == digest else None
        done, violations = known.done if known else 0, list[Violation]()
        if known is None or not waves:
            reason, violations[:] = _objection(sources, plan, allow_partial)
        elif done >= last:
            reason = "the plan is already applied" + ("" if done == len(waves) else f" through wave {done}")
        else:
            reason = None if known.basis == basis_of(sources.fleet) else _STALE.format(f"wave {done} was applied")
        result = Application(status="refused", state_file=str(file), waves=len(waves), done_before=done, done=done)
        if reason:
            return result.replace(reason=reason, violations=violations)
        after = record(sources.declared, sources.fleet, before, plan, waves[done:last])
        # Digesting checks the fleet with its new state, so that none is written that would not open.
        basis = basis_of(with_state(sources.declared, after))
        underway = Underway(plan=digest, waves=len(waves), done=last, basis=basis if last < len(waves) else None)
        write_state(after.model_copy(update={"last": underway}), file)
    return result.replace(status="applied" if last == len(waves) else "partial", done=last)
