"""A plan's end state, ready for questions of the form "what if this one thing were otherwise?"."""

from dataclasses import replace
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from fleetplan.explainer.statements import state
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.problem.audit import audit
from fleetplan.problem.goals.objective import GoalValues, objectives_of, tolerance_of
from fleetplan.problem.goals.rank import WrittenRank
from fleetplan.problem.goals.values import measure
from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.naming import layout_of
from fleetplan.problem.primitives import Devices, Resource, Source
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import match_running
from fleetplan.problem.subsets import named_by
from fleetplan.solve.clock import Clock
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


class Finding(NamedTuple):
    """What speaks against a change to a plan."""

    cause: Literal["rule", "goal", "not-needed", "unknown"]
    reason: str


def _ranks_of(plan: Plan) -> list[WrittenRank]:
    """Return the order that a plan was made under. One that lists no ranks has a goal in each."""
    if not plan.ranks:
        return list(plan.goals)
    return [{goal: Fraction(str(weight)) for goal, weight in rank.weights.items()} for rank in plan.ranks]


class Planned:
    """A plan's end state, as a layout and as a ledger.

    Args:
        fleet: The fleet.
        plan: A plan that holds for it.
        clock: Bounds all the questions together.

    Attributes:
        names: Each machine's name.
        origin: For each replica of the layout, the running one that it is, or -1.
        arrivals: The replicas of the layout that are new to their machines, daemons aside.
    """

    def __init__(self, fleet: Fleet, plan: Plan, clock: Clock) -> None:
        if plan.max_moves is not None:
            fleet = fleet.with_policy(max_moves=plan.max_moves)
        self.clock = clock
        drained = plan.job.machines if plan.job and plan.job.kind == "drain" else ()
        # A copy, so that custom filters are asked afresh.
        resolved = replace(resolve_fleet(fleet), drained=frozenset(drained))
        self.problem = Problem(resolved, goals=_ranks_of(plan) or None)
        self.layout = layout = layout_of(self.problem, plan)
        self.names = [*self.problem.fleet.machine_index, *(purchase.name for purchase in plan.buy)]
        self.ledger = Ledger(self.problem, layout)
        self.goals = measure(self.problem, layout)
        self.origin = match_running(self.problem, layout.workload, layout.machine, layout.devices)
        self.arrivals = np.flatnonzero((self.origin < 0) & ~self.problem.is_daemon[layout.workload])

    def compare(self, goals: GoalValues, change: str) -> Finding:
        """Say how the plan's goals would fare under a change, such as "keeping it on m1"."""
        for rank, objective in zip(self.problem.ranks, objectives_of(self.problem), strict=False):
            now, then = objective.value(self.goals), objective.value(goals)
            if now == then:
                continue
            # A goal by itself is shown as users see it, whichever way it is wanted.
            sign = objective.only.goal.sign if objective.only else 1
            figures = f"the goal {rank} from {float(sign * now):.6g} to {float(sign * then):.6g}"
            if then > now:
                return Finding("goal", f"{change} would take {figures}")
            if any(goal in tolerance_of(self.problem) for goal in rank.goals):
                return Finding("not-needed", f"{change} would improve {figures}, which its tolerance leaves open")
            missed = "the search or the rollout did not get there"
            return Finding("not-needed", f"{change} would improve {figures}; {missed}")
        return Finding("not-needed", f"{change} would be as good by every goal")

    def _told(self, broken: Source) -> str:
        """Name a broken rule and, unless it is about machines' sizes, say what it demands."""
        rule = next((rule for rule in self.problem.primitives if rule.source == broken), None)
        if rule is None or isinstance(rule, Resource | Devices):
            return broken.rule
        return f"{broken.rule}: {state(self.problem, rule, named_by(rule))}"

    def judge(self, other: Layout, change: str) -> Finding:
        """Say what another layout would break or cost."""
        broken, goals = audit(self.problem, other)
        if broken:
            return Finding("rule", f"{change} would break {self._told(broken)}")
        finding = self.compare(goals, change)
        if finding.cause == "not-needed" and self.problem.survival:
            doubt = "the fleet might no longer survive every loss"
            return Finding("unknown", f"{change} would cost no goal, but {doubt}")
        return finding
