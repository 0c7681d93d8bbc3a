"""A scenario's answer as a row: its figures, its cause, and whether it is what was expected."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from fleetplan.operations.whatif.job import Answer
from fleetplan.operations.whatif.study import Variant
from fleetplan_models.comparison import ScenarioResult
from fleetplan_models.drill import Timeline
from fleetplan_models.plan import Plan
from fleetplan_models.scenario import Expectation

_CAUSES_SHOWN = 3
_CAUSES = {
    "infeasible": "the rules cannot all hold",
    "blocked": "no safe order of changes was found",
    "unknown": "time ran out with neither a plan nor a proof",
}


def _cause(plan: Plan) -> str:
    causes = list(dict.fromkeys(f"{cause.rule}: {cause.message}" for cause in plan.conflict))
    rest = f"; and {len(causes) - _CAUSES_SHOWN} more" if len(causes) > _CAUSES_SHOWN else ""
    return "; ".join(causes[:_CAUSES_SHOWN]) + rest or _CAUSES.get(plan.status, plan.status)


def _downfall(timeline: Timeline) -> str | None:
    event = next((event for event in timeline.events if not event.survived), None)
    if event is None:
        return None
    harms = [f"the service {name} ends" for name in event.services_ended]
    harms += [f"the quorum {name} falls" for name in event.quorums_fallen]
    harms += [
        f"{each.workload} is {each.fate}: {each.cause}"
        for each in event.effects
        if each.essential and each.fate != "replaced" and each.rule != "essential"
    ]
    return f"at {event.time}, {'; '.join(harms[:_CAUSES_SHOWN])}"


def _figures(variant: Variant, answer: Answer) -> dict[str, Any]:
    plan = answer.plan
    if plan is None:
        return {"status": "error", "cause": answer.error}
    if not plan.succeeded:
        return {"status": plan.status, "cause": _cause(plan)}
    if variant.failures and answer.timeline is None:
        return {"status": "unknown", "cause": "time ran out before the last timed failure"}
    unproved = None if plan.status == "optimal" else next((g for g in plan.goals if plan.gaps.get(g) != 0), None)
    return {
        "status": plan.status,
        "cost": plan.goals["cost"],
        "machines": sum(len(entry.names) for entry in variant.fleet.machines) + len(plan.buy) - len(plan.release),
        "moves": int(plan.goals["moves"]),
        "gap": plan.gaps.get(unproved) if unproved else 0.0,
        "gap_goal": unproved,
        "cause": answer.timeline and _downfall(answer.timeline),
    }


def _unmet(expect: Expectation, row: ScenarioResult) -> Iterator[str]:
    if expect.feasible is False:
        if row.succeeded or not row.answered:
            yield f"expected no plan, but it is {row.status}"
    elif not row.succeeded:
        yield f"expected a plan, but it is {row.status}"
    else:
        figures = (
            ("cost", row.cost, expect.max_cost),
            ("moves", row.moves, expect.max_moves),
            ("machines", row.machines, expect.max_machines),
        )
        for name, value, ceiling in figures:
            if ceiling is not None and value is not None and Decimal(str(value)) > ceiling:
                yield f"expected {name} of at most {ceiling}, not {value:.10g}"
        if expect.survives is not None and row.timeline and row.timeline.survived != expect.survives:
            yield "expected it to survive its failures" if expect.survives else "expected its failures to be fatal"


def row_of(variant: Variant, answer: Answer | ScenarioResult, *, resumed: bool = False) -> ScenarioResult:
    """Return a variant's row. Where it has no answer, pass a row that has the status and the cause."""
    if isinstance(answer, Answer):
        answer = ScenarioResult(
            name=variant.name,
            plan=answer.plan and answer.plan.with_fleet(variant.fleet),
            timeline=answer.timeline,
            seconds=answer.seconds,
            resumed=resumed,
            **_figures(variant, answer),
        )
    row = answer.replace(name=variant.name, description=variant.description, values=dict(variant.values))
    if all(value is None for _, value in variant.expect):
        return row
    unmet = tuple(_unmet(variant.expect, row))
    return row.replace(met=not unmet, unmet=unmet)


def against(row: ScenarioResult, base: ScenarioResult) -> ScenarioResult:
    """Return a row with how it differs from the base, if both have a plan."""
    if not (row.succeeded and base.succeeded):
        return row
    changes = {f"{key}_change": getattr(row, key) - getattr(base, key) for key in ("cost", "machines", "moves")}
    return row.replace(**changes | {"cost_change": round(changes["cost_change"], 9)})
