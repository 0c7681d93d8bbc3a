"""Put a plan together, and hold it to the verifier."""

from typing import Any

from fleetplan.operations.cost.commitments import new_commitments
from fleetplan.operations.cost.report import cost_report
from fleetplan.operations.plan.pools import pool_sizes
from fleetplan.problem.goals.risk_report import describe_risks
from fleetplan.problem.layout import name_machines
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import Problem
from fleetplan.rollout.actions import actions_of, detours_of
from fleetplan.rollout.downtime import downtime_of
from fleetplan.rollout.order import Route
from fleetplan.verifier import broken_rules, verify
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.verdicts import Violation


def assemble(problem: Problem, route: Route, **fields: Any) -> Plan:
    """Name a route's machines and replicas, and price its end state.

    Args:
        problem: What was planned.
        route: The end state, with its waves.
        **fields: The plan's other fields.
    """
    names, _ = name_machines(problem, route.target.candidates.tolist())
    rollout = {
        "waves": actions_of(problem, names, route),
        "detours": detours_of(problem, names, route),
        "downtime": downtime_of(problem, names, route),
    }
    end = end_state(problem, route.target)
    money = {
        "cost": cost_report(problem, route.target),
        "new_commitments": tuple(new_commitments(problem.fleet, end)),
        "currency": problem.fleet.spec.currency,
    }
    findings = {"risks": describe_risks(problem, route.target), "pools": pool_sizes(problem, route.target)}
    return end.model_copy(update={**rollout, **money, **findings, **fields})


def violations_of(fleet: Fleet, plan: Plan) -> list[Violation]:
    """Verify `plan` against `fleet`, holding a partial one to everything but the replicas that it leaves out."""
    return broken_rules(fleet, plan) if plan.status == "partial" else verify(fleet, plan)


def check(fleet: Fleet, plan: Plan) -> None:
    """Raise if `plan`, which is fleetplan's own, breaks a rule of `fleet`."""
    if violations := violations_of(fleet, plan):
        raise RuntimeError(f"the plan failed its own check, which is a bug in fleetplan: {violations[0].message}")
