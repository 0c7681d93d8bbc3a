"""Cost against moves: the cheapest plan under each of a few caps on moves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import partial

from fleetplan.operations.plan.plan import plan_problem, with_overrides
from fleetplan.problem.primitives import Ceiling, Source
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.solve.clock import Clock, command_clock
from fleetplan_models.cost import CostReport
from fleetplan_models.fleet import Fleet
from fleetplan_models.frontier import Frontier, FrontierRow
from fleetplan_models.plan import Plan, Progress
from fleetplan_models.policy import Goal

_MOST_CAPS = 5
# The shares of the time left for the two ends. The caps between them share the rest equally.
_FEWEST_SHARE, _CHEAPEST_SHARE = 0.15, 0.4
# The shares for trying again, where the first end has no plan or the second saves nothing.
_RETRY_SHARES, _SECOND_SHARE = (0.4, 1), 0.7
_SECONDS_A_REPLICA = 2e-6


def _moves(found: Plan) -> int:
    return int(found.goals["moves"])


def _cost(found: Plan) -> CostReport:
    assert found.cost is not None
    return found.cost


def caps_between(fewest: int, most: int) -> list[int]:
    """Return every count strictly between, or if those are many a few that double, since early moves save most."""
    span = most - fewest
    if span <= _MOST_CAPS + 1:
        return list(range(fewest + 1, most))
    caps = {fewest + span // 2**halvings for halvings in range(1, _MOST_CAPS + 1)} - {fewest}
    return sorted(caps | {most - span // 4} if len(caps) < _MOST_CAPS else caps)


def thinned(caps: list[int], most: int) -> list[int]:
    """Return at most so many of the caps, evenly spaced, so that a short table still spans the range."""
    return caps if len(caps) <= most else [caps[(2 * n + 1) * len(caps) // (2 * most)] for n in range(most)]


def undominated(plans: Sequence[Plan]) -> list[Plan]:
    """Return the plans that cost less than every plan with fewer moves, fewest moves first."""
    kept: list[Plan] = []
    for found in sorted(plans, key=lambda each: (_moves(each), _cost(each).monthly.after, not _proved(each))):
        if not kept or _cost(found).monthly.after < _cost(kept[-1]).monthly.after:
            kept.append(found)
    return kept


def _proved(found: Plan) -> bool:
    """Whether nothing with at most its moves costs less. Where moves rank first, that takes both proofs."""
    ranked = list(found.goals)
    return all(found.gaps.get(goal) == 0 for goal in ranked[: ranked.index("cost") + 1])


def _tabulate(plans: Sequence[Plan], *, complete: bool, proved: bool = False) -> Frontier:
    kept = undominated(plans)
    first = _cost(kept[0]).monthly
    baseline = max(first.before, first.after)
    most = baseline - _cost(kept[-1]).monthly.after
    rows = [
        FrontierRow(
            moves=_moves(found),
            hourly=cost.hourly.after,
            monthly=cost.monthly.after,
            saving=baseline - cost.monthly.after,
            share=float((baseline - cost.monthly.after) / most if most else Decimal(0)),
            proved=_proved(found),
            plan=found,
        )
        for found in kept
        for cost in [_cost(found)]
    ]
    return Frontier(rows=tuple(rows), baseline=baseline, complete=complete, proved=proved)


@dataclass
class _Tracer:
    """Plans one fleet under one cap after another, and keeps the plans that succeed."""

    base: Problem
    clock: Clock
    solve: Callable[..., Plan]
    max_moves: int | None
    plans: list[Plan] = field(default_factory=list)
    # How long a plan takes however little time it is given: known only once one has overrun its share.
    least_seconds: float = 0.0

    @property
    def left(self) -> float:
        """The seconds left for searching, less those that writing the rows will take."""
        return self.clock.left - _SECONDS_A_REPLICA * len(self.base.running_machine) * (len(self.plans) + 1)

    @property
    def has_time(self) -> bool:
        return not self.clock.interrupted and self.left > self.least_seconds

    def attempt(self, first: tuple[Goal, Goal], cap: int | None, seconds: float) -> Plan:
        base, began = self.base, self.clock.now
        ceiling = [] if cap is None else [Ceiling(Source("max_moves", "--moves", "", ""), "moves", Fraction(cap))]
        problem = Problem(base.fleet, [*base.primitives, *ceiling], tuple(dict.fromkeys((*first, *base.goals))))
        within = [each for each in undominated(self.plans) if cap is None or _moves(each) <= cap]
        found = self.solve(
            problem,
            self.clock.part(seconds),
            max_moves=self.max_moves if cap is None else cap,
            start_from=within[-1] if within else None,
        )
        taken = self.clock.now - began
        self.least_seconds = taken if taken > seconds else min(self.least_seconds, taken)
        if found.succeeded:
            self.plans.append(found)
        return found

    def trace(self, moves: Sequence[int] | None) -> Frontier:
        fewest = self.attempt(("moves", "cost"), None, self.left * _FEWEST_SHARE)
        for share in _RETRY_SHARES:
            if fewest.status == "unknown" and self.has_time:
                fewest = self.attempt(("moves", "cost"), None, self.left * share)
        if not fewest.succeeded:
            return Frontier(failure=fewest)
        cheapest = self.attempt(("cost", "moves"), None, self.left * _CHEAPEST_SHARE) if self.has_time else None
        if cheapest is None or not cheapest.succeeded:
            return _tabulate(self.plans, complete=False)
        if len(undominated(self.plans)) == 1 and not _proved(cheapest) and self.has_time:
            # With no saving yet there are no caps to share the rest of the time.
            again = self.attempt(("cost", "moves"), None, self.left * _SECOND_SHARE)
            cheapest = again if again.succeeded else cheapest
        most = _moves(undominated(self.plans)[-1])
        caps = caps_between(_moves(fewest), most) if moves is None else sorted({*moves})
        caps = [cap for cap in caps if _moves(fewest) < cap < most]
        # Upwards, so that each search starts from the last one's plan.
        untried = len(caps)
        while caps and self.has_time:
            if self.least_seconds:
                caps = thinned(caps, max(1, int(self.left / self.least_seconds)))
            self.attempt(("cost", "moves"), caps[0], self.left / len(caps))
            caps, untried = caps[1:], untried - 1
        return _tabulate(self.plans, complete=not untried and not self.clock.interrupted, proved=_proved(cheapest))


def frontier(
    fleet: Fleet,
    *,
    moves: Sequence[int] | None = None,
    max_moves: int | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    workers: int | None = None,
    repeatable: bool = False,
    max_parallel: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    started: float | None = None,
) -> Frontier:
    """Plan for the fewest moves, for the least cost, and under caps in between: those in `moves`, or a few of its own.

    All the plans share `time_limit`.
    """
    clock = command_clock(time_limit, started, repeatable)
    asked = with_overrides(fleet, None, max_moves)
    solve = partial(
        plan_problem,
        asked,
        seed=seed,
        workers=workers,
        max_parallel=max_parallel,
        on_progress=on_progress,
        made_for=fleet,
    )
    tracer = _Tracer(compile_fleet(asked), clock, solve, max_moves)
    try:
        return tracer.trace(moves)
    except KeyboardInterrupt:
        if not tracer.plans:
            raise
        return _tabulate(tracer.plans, complete=False)
