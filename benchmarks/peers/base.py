"""What every peer is asked, and how it answers."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

from fleetplan.problem.audit import audit
from fleetplan.problem.goals.objective import GoalValues, Objective, objectives_of
from fleetplan.problem.goals.rank import Rank
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan_models.goals import Goal


class Skipped(Exception):
    """The peer is not given this fleet, for the reason in the message."""


class Missing(Exception):
    """A peer is not installed. The message says how to install it."""

    def __init__(self, peer: str) -> None:
        super().__init__(f"install it with `python -m benchmarks.install {peer}`")


def compared_ranks(problem: Problem) -> tuple[Objective, ...]:
    """Return the ranks that the fleet lists and that can vary in it, or else the first that can and is no safeguard."""
    listed = {goal for rank in problem.fleet.spec.policy.goals for goal in Rank.of(rank).goals}
    varying = [objective for objective in objectives_of(problem) if objective.can_vary(problem)]
    chosen = [objective for objective in varying if objective.goals[0].name in listed]
    return tuple(chosen or [objective for objective in varying if not objective.safeguard][:1])


def compared_goals(problem: Problem) -> tuple[Goal, ...]:
    """Return the goals in those ranks."""
    return tuple(goal.name for objective in compared_ranks(problem) for goal in objective.goals)


def rank_direction(name: str) -> int:
    """Return 1 if a low value of a rank is wanted, and -1 if a high one is. A weighted sum is signed already."""
    return next((goal.sign for goal in GOALS.values() if goal.name == name), 1)


def rank_value(objective: Objective, values: GoalValues) -> float:
    """Return a rank's value as users see it."""
    return rank_direction(str(objective)) * float(objective.value(values))


@dataclass
class Answer:
    """A peer's best layout so far. A valid one is never given up for one that is not."""

    problem: Problem
    layout: Layout | None = None
    # The compared ranks, signed so that lower is better; None while no layout is valid.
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
        ranks = compared_ranks(self.problem)
        objectives = tuple(rank.value(values) for rank in ranks)
        if self.objectives is not None and objectives >= self.objectives:
            return False
        self.layout, self.objectives = layout, objectives
        self.progress.append((self.seconds, rank_value(ranks[0], values)))
        return True


# From a problem, the seconds allowed and a seed.
Peer = Callable[[Problem, float, int], Answer]
