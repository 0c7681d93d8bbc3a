"""A scenario's answer as a row: its figures, its cause, and whether it is what was expected."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any

from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.whatif.job import Answer, Job
from fleetplan.operations.whatif.study import Variant
from fleetplan_models.comparison import ScenarioResult
from fleetplan_models.drill import Event, Timeline
from fleetplan_models.plan import Plan
from fleetplan_models.scenario import Expectation

_CAUSES_SHOWN = 3
_CAUSES = {
    "infeasible": "the rules cannot all hold",
    "blocked": "no safe order of changes was found",
    "unknown": "time ran out with neither a plan nor a proof",
}


def _cause(plan: Plan) -> str:
    """Say why there is no plan."""
    causes = list(dict.fromkeys(f"{cause.rule}: {cause.message}" for cause in plan.conflict))
    if not causes:
        return _CAUSES.get(plan.status, plan.status)
    shown = causes[:_CAUSES_SHOWN]
    if len(causes) > len(shown):
        shown.append(f"and {len(causes) - len(shown)} more")
    return "; ".join(shown)


def _harms(event: Event) -> Iterator[str]:
    for service in event.services_ended:
        yield f"the service {service} ends"
    for quorum in event.quorums_fallen:
        yield f"the quorum {quorum} falls"
    for effect in event.effects:
        ends_with_its_service = effect.rule == "essential"
        if effect.essential and effect.fate != "replaced" and not ends_with_its_service:
            yield f"{effect.workload} is {effect.fate}: {effect.cause}"


def _first_fatal_event(timeline: Timeline | None) -> str | None:
    if timeline is None:
        return None
    for event in timeline.events:
        if not event.survived:
            harms = "; ".join(islice(_harms(event), _CAUSES_SHOWN))
            return f"at {event.time}, {harms}"
    return None


def _first_gap(plan: Plan) -> tuple[str | None, float | None]:
    """Return the first goal that is not proved, and its gap."""
    if plan.status != "optimal":
        for goal in plan.goals:
            if plan.gaps.get(goal) != 0:
                return goal, plan.gaps.get(goal)
    return None, 0.0


def _figures(variant: Variant, answer: Answer, timeline: Timeline | None) -> dict[str, Any]:
    plan = answer.plan
    if plan is None:
        return {"status": "error", "cause": answer.error}
    if not plan.succeeded:
        return {"status": plan.status, "cause": _cause(plan)}
    if variant.failures and timeline is None:
        return {"status": "unknown", "cause": "time ran out before the last timed failure"}
    gap_goal, gap = _first_gap(plan)
    declared = sum(len(entry.names) for entry in variant.fleet.machines)
    return {
        "status": plan.status,
        "cost": plan.goals["cost"],
        "machines": declared + len(plan.buy) - len(plan.release),
        "moves": int(plan.goals["moves"]),
        "gap": gap,
        "gap_goal": gap_goal,
        "cause": _first_fatal_event(timeline),
        "notes": plan.notes,
    }


def _past_ceilings(expect: Expectation, row: ScenarioResult) -> Iterator[str]:
    figures = (
        ("cost", row.cost, expect.max_cost),
        ("moves", row.moves, expect.max_moves),
        ("machines", row.machines, expect.max_machines),
    )
    for name, value, ceiling in figures:
        if ceiling is not None and Decimal(str(value)) > ceiling:
            yield f"expected {name} of at most {ceiling}, not {value:.10g}"


def _unmet(expect: Expectation, row: ScenarioResult) -> Iterator[str]:
    if expect.feasible is False:
        if row.succeeded or not row.answered:
            yield f"expected no plan, but it is {row.status}"
        return
    if not row.succeeded:
        yield f"expected a plan, but it is {row.status}"
        return
    yield from _past_ceilings(expect, row)
    if row.timeline is None:
        return
    if expect.survives is True and not row.timeline.survived:
        yield "expected it to survive its failures"
    if expect.survives is False and row.timeline.survived:
        yield "expected its failures to be fatal"


def result_of(variant: Variant, job: Job, answer: Answer) -> ScenarioResult:
    """Return what the answer to a job says of one of the variants that share it."""
    timeline = answer.timelines[job.failures.index(variant.failures)] if variant.failures and answer.timelines else None
    plan = answer.plan
    if plan and plan.basis and variant.fleet is not job.fleet:
        plan = plan.model_copy(update={"basis": basis_of(variant.fleet)})
    return ScenarioResult(
        name=variant.name,
        plan=plan and plan.with_fleet(variant.fleet),
        timeline=timeline,
        seconds=answer.seconds,
        **_figures(variant, answer, timeline),
    )


def row_of(variant: Variant, result: ScenarioResult) -> ScenarioResult:
    """Return a result under a variant's name, and judged by its expectations."""
    row = result.replace(name=variant.name, description=variant.description, values=dict(variant.values))
    if variant.expect == Expectation():
        return row
    unmet = tuple(_unmet(variant.expect, row))
    return row.replace(met=not unmet, unmet=unmet)


def against(row: ScenarioResult, base: ScenarioResult) -> ScenarioResult:
    """Return a row with how it differs from the base, if both have a plan."""
    if not (row.succeeded and base.succeeded):
        return row
    changes = {f"{key}_change": getattr(row, key) - getattr(base, key) for key in ("cost", "machines", "moves")}
    return row.replace(**changes | {"cost_change": round(changes["cost_change"], 9)})
