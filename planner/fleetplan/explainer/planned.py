"""A plan's end state, ready for questions of the form "what if this one thing were otherwise?"."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fleetplan.explainer.statements import state
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.audit import audit
from fleetplan.problem.goals.objective import GoalValues
from fleetplan.problem.goals.values import direction, measure
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import match_running
from fleetplan.problem.subsets import named_by
from fleetplan.solve.clock import Clock
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

Finding = tuple[Literal["rule", "goal", "not-needed", "unknown"], str]


class Planned:
    def __init__(self, fleet: Fleet, plan: Plan, clock: Clock) -> None:
        capped = fleet if plan.max_moves is None else fleet.with_policy(max_moves=plan.max_moves)
        # A copy, so that custom filters are asked afresh.
        self.problem, self.clock = Problem(replace(resolve_fleet(capped)), goals=list(plan.goals) or None), clock
        self.layout = layout = layout_of(self.problem, plan)
        self.names = [*self.problem.fleet.machine_index, *(purchase.name for purchase in plan.buy)]
        self.ledger = Ledger(self.problem, layout)
        self.goals = measure(self.problem, layout)
        # For each replica of the layout, the running one that it is, or -1.
        self.origin = match_running(self.problem, layout.workload, layout.machine, layout.devices)
        self.arrivals = np.flatnonzero((self.origin < 0) & ~self.problem.is_daemon[layout.workload])

    def compare(self, goals: GoalValues, change: str) -> Finding:
        """Say how the plan's goals would fare under a change, such as "keeping it on m1"."""
        for goal in self.problem.goals:
            if (now := self.goals[goal]) != (then := goals[goal]):
                figures = f"the goal {goal} from {float(now):.6g} to {float(then):.6g}"
                if direction(goal) * (then - now) > 0:
                    return "goal", f"{change} would take {figures}"
                return "not-needed", f"{change} would improve {figures}; the search or the rollout did not get there"
        return "not-needed", f"{change} would be as good by every goal"

    def judge(self, other: Layout, change: str) -> Finding:
        """Say what another layout would break or cost."""
        broken, goals = audit(self.problem, other)
        if broken:
            rule = next((rule for rule in self.problem.primitives if rule.source == broken), None)
            told = f": {state(self.problem, rule, named_by(rule))}" if rule and broken.section != "machines" else ""
            return "rule", f"{change} would break {broken.rule}{told}"
        cause, reason = self.compare(goals, change)
        if cause == "not-needed" and self.problem.survival:
            return "unknown", f"{change} would cost no goal, but the fleet might no longer survive every loss"
        return cause, reason
