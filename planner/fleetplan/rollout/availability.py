"""How many more of a workload's replicas may start or stop in the wave that is being built."""

from collections import defaultdict

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.snapshot import Snapshot


class Availability:
    """Holds a rollout to `max_surge`, `max_unavailable`, quorums and disruption budgets.

    Attributes:
        live: By workload, the replicas that were up when the open wave began.
        started: By workload, the starts in the open wave.
        stopped: By workload, the stops in the open wave.
        budgets_of: By workload, the positions in `budgets` of those that cover it.
    """

    def __init__(self, problem: Problem, origin: Snapshot, target: Layout) -> None:
        self._workloads = problem.workloads
        before, after = (problem.totals(each.workload) for each in (origin, target))
        self._after: list[int] = after.tolist()
        self._larger: list[int] = np.maximum(before, after).tolist()
        # Below this count, replicas are down.
        self.steady: list[int] = np.minimum(before, after).tolist()
        self.live: list[int] = before.tolist()
        # The size that each quorum has reached, up to its final one. One that begins or ends at none is exempt.
        self.reached: dict[int, int] = {
            workload: size
            for workload, size in enumerate(self.steady)
            if size and self._workloads[workload].spec.quorum
        }
        self.started, self.stopped = [0] * len(self.live), [0] * len(self.live)
        self.budgets = problem.fleet.spec.disruption_budgets
        self.budgets_of: dict[int, list[int]] = defaultdict(list)
        for number, budget in enumerate(self.budgets):
            for name in dict.fromkeys(budget.workloads):
                self.budgets_of[problem.fleet.workload_index[name]].append(number)
        self._down = [0] * len(self.budgets)

    def may_start(self, workload: int) -> bool:
        """Tell whether one more start stays within the surge. A quorum changes by one voter a wave."""
        if workload in self.reached and (self.started[workload] or self.stopped[workload]):
            return False
        return (
            self.live[workload] + self.started[workload] < self._larger[workload] + self._workloads[workload].max_surge
        )

    def spare(self, workload: int) -> int:
        """Return how many more replicas may stop with none down, or minus the number that are down."""
        return self.live[workload] - self.stopped[workload] - self.steady[workload]

    def stop_barred_by(self, workload: int) -> str | None:
        """Name the rule that forbids one more stop."""
        spare = self.spare(workload)
        if spare + self._workloads[workload].max_unavailable <= 0:
            return "max_unavailable"
        if workload in self.reached and not self._keeps_quorum(workload):
            return "quorum"
        if spare <= 0 and workload in self.budgets_of and self.spent_budget(workload) is not None:
            return "disruption_budgets"
        return None

    def spent_budget(self, workload: int) -> int | None:
        """Return a disruption budget of the workload that allows no more replicas down."""
        for number in self.budgets_of.get(workload, ()):
            if self._down[number] >= self.budgets[number].max_unavailable:
                return number
        return None

    def _keeps_quorum(self, workload: int) -> bool:
        """Tell whether a quorum may lose one voter in this wave."""
        if self.started[workload] or self.stopped[workload]:
            return False
        return 2 * (self.live[workload] - 1) > self.reached[workload]

    def count_stop(self, workload: int, sign: int) -> None:
        """Count a stop in the open wave, or with -1 take one back."""
        self._change(workload, 0, sign)

    def _change(self, workload: int, live: int, stopped: int) -> None:
        if workload in self.budgets_of:
            more_down = max(0, -self.spare(workload) - live + stopped) - max(0, -self.spare(workload))
            for number in self.budgets_of[workload]:
                self._down[number] += more_down
        self.live[workload] += live
        self.stopped[workload] += stopped

    def shift(self, workload: int, sign: int) -> None:
        """Change a live count between waves."""
        self._change(workload, sign, 0)

    def close(self, workload: int) -> None:
        """Make the open wave's starts and stops of a workload part of its live count."""
        self._change(workload, self.started[workload] - self.stopped[workload], -self.stopped[workload])
        self.started[workload] = 0
        if workload in self.reached:
            self.reached[workload] = max(self.reached[workload], min(self.live[workload], self._after[workload]))
