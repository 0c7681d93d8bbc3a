"""How one plan is searched for, and how its time is shared between the search and all that follows it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import lookup
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.rollout.order import Route, order
from fleetplan.rollout.state import RolloutState
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.portfolio.search import search
from fleetplan_models.plan import Progress

# Seconds to name, price, verify, save and show a plan, by what it holds, and to order each start that replaces a stop.
_FIXED, _PER_MACHINE, _PER_WORKLOAD, _PER_REPLICA, _PER_START, _PER_MOVE = 0.35, 5e-5, 4e-5, 1.5e-5, 1e-5, 1.1e-4
# With an end state in hand, ordering it may run this many seconds past the limit, or this share of it if that is more.
_GRACE_SECONDS, _GRACE_SHARE = 0.5, 0.05
# An engine may run this much past its clock. A short limit cannot spare all of it.
_OVERRUN = 0.4
# While searching a fleet of at most this many replicas, some of the better layouts are ordered on trial.
_TRIAL_REPLICAS = 5000
_TRIAL_STEPS = 500


@per_object
def _running(problem: Problem) -> tuple[Ints, int]:
    """Return the running pairs of machine and workload, as sorted numbers, and how many replicas are outdated."""
    pairs = np.unique(problem.running_machine * len(problem.workloads) + problem.running_workload)
    return pairs, sum(len(each.spec.outdated) for each in problem.workloads)


def finishing_seconds(problem: Problem, layout: Layout, *, ordered: bool = False) -> float:
    width, (running, outdated) = len(layout.candidates), _running(problem)
    pairs = (layout.machine * len(problem.workloads) + layout.workload)[~problem.is_daemon[layout.workload]]
    # A replacement in place takes detours, and so more than one start.
    starts = len(pairs) - int(lookup(running, np.ones_like(running), pairs).sum()) + 1.3 * outdated
    moves = min(starts, len(problem.running_machine) + 0.3 * outdated)
    sizes = _PER_MACHINE * width + _PER_WORKLOAD * len(problem.workloads) + _PER_REPLICA * len(layout.workload)
    return float(_FIXED + sizes + _PER_START * starts + _PER_MOVE * moves * (0.4 if ordered else 1))


@dataclass(frozen=True)
class Effort:
    clock: Clock
    seed: int = 0
    workers: int | None = None
    max_parallel: int | None = None
    on_progress: Callable[[Progress], None] | None = None

    def order(
        self, problem: Problem, layout: Layout, near: Route | None = None, *, grace: bool = False
    ) -> Route | RolloutState:
        clock = self.clock
        end = clock.now + clock.left
        if grace:
            end += max(_GRACE_SECONDS, _GRACE_SHARE * end, finishing_seconds(problem, layout))

        def go_on() -> bool:
            clock.charge(2e-4)
            return clock.now < end

        origin, lead_in = (near.origin, near.waves) if near else (None, [])
        return order(problem, layout, max_parallel=self.max_parallel, go_on=go_on, origin=origin, lead_in=lead_in)

    def search(self, problem: Problem, clock: Clock, start: Sequence[Layout], *, spare: float = 0.0) -> Incumbent:
        """Search, leaving time to finish the plan, and `spare` seconds for as long as there is no layout."""
        own, seconds = clock.part(clock.left - spare), clock.left
        end, seen, stuck = clock.now + seconds, 0, False

        def reserve(layout: Layout) -> float:
            nonlocal seen, stuck
            seen += 1
            if seen.bit_count() == 1 and len(problem.running_machine) and len(layout.workload) <= _TRIAL_REPLICAS:
                steps = iter(range(_TRIAL_STEPS, 0, -1))
                trial = order(problem, layout, go_on=lambda: next(steps, 0) > 0, thorough=False)
                stuck |= isinstance(trial, RolloutState) and not trial.out_of_time
            own.end_at(end)
            # An end state that cannot be reached calls for more searches.
            return finishing_seconds(problem, layout) + (seconds / 3 if stuck else min(_OVERRUN, seconds / 50)) - spare

        return search(
            problem,
            own,
            seed=self.seed,
            workers=self.workers,
            start=start,
            reserve=reserve,
            on_progress=self.on_progress,
        )
