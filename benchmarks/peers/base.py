"""What every peer is asked, and how it answers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

from fleetplan.problem.audit import audit
from fleetplan.problem.goals.values import direction
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan_models.goals import Goal


class Skipped(Exception):
    """The peer is not given this fleet, for the reason in the message."""


class Missing(Exception):
    """A peer is not installed. The message says how to install it."""

    def __init__(self, peer: str) -> None:
        super().__init__(f"install it with `python -m benchmarks.install {peer}`")


def compared_goals(problem: Problem) -> tuple[Goal, ...]:
    """Return the goals that the fleet lists and that can vary in it, or else the first one that can."""
    fixed = {
        "moves": not len(problem.running_machine),
        "preferences": not problem.preferences and all(row.rule.weight is None for row in problem.tallies.spreads),
        "cost": not problem.pricing.list_price[problem.releasable].any(),
        "replicas": bool((problem.low == problem.high).all()),
    }
    varying = [goal for goal in problem.goals if not fixed.get(goal)]
    return tuple(goal for goal in varying if goal in problem.fleet.spec.policy.goals) or tuple(varying[:1])


@dataclass
class Answer:
    """A peer's best layout so far. A valid one is never given up for one that is not."""

    problem: Problem
    layout: Layout | None = None
    # The compared goals, signed so that lower is better; None while no layout is valid.
    objectives: tuple[Fraction, ...] | None = None
    bound: float | None = None
    note: str = ""
    # When the first goal reached each value.
    progress: list[tuple[float, float]] = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0.0

    @property
    def now(self) -> float:
        return time.monotonic() - self.began

    def offer(self, layout: Layout) -> bool:
        """Keep a layout if it is the best yet, and tell whether it was."""
        self.seconds = self.now
        broken, values = audit(self.problem, layout)
        if broken:
            self.layout = layout if self.objectives is None else self.layout
            return False
        goals = compared_goals(self.problem)
        objectives = tuple(direction(goal) * values[goal] for goal in goals)
        if self.objectives is not None and objectives >= self.objectives:
            return False
        self.layout, self.objectives = layout, objectives
        self.progress.append((self.seconds, float(values[goals[0]])))
        return True


# From a problem, the seconds allowed and a seed.
Peer = Callable[[Problem, float, int], Answer]
