"""How many more of a workload's replicas may start or stop in the wave that is being built."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.health import Condition, Health, Seat
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot


class Availability:
    """Holds a rollout to `max_surge`, `max_unavailable`, quorums and disruption budgets.

    Args:
        problem: The rules.
        origin: What runs before the first wave.
        target: The end state.
        unready: The unready replicas of `origin`.
        stops: How many replicas are going to stop at each seat.

    Attributes:
        live: By workload, the replicas that ran when the open wave began, be they up or not.
        started: By workload, the starts in the open wave.
        stopped: By workload, the stops in the open wave.
        up_before: By workload, the replicas that were up before the first wave.
        steady: By workload, the smaller of its counts before and after.
        reached: The size that each quorum has reached, up to its final one. One that begins or ends at none is exempt.
        budgets_of: By workload, the positions in `budgets` of those that cover it.
    """

    def __init__(
        self, problem: Problem, origin: Snapshot, target: Layout, unready: Counter[Seat], stops: Mapping[Seat, int]
    ) -> None:
        self._workloads = problem.workloads
        before, after = (np.where(problem.is_daemon, 0, problem.totals(each.workload)) for each in (origin, target))
        self.health = Health(problem, origin, unready, stops, (after - before).tolist())
        self._after: list[int] = after.tolist()
        self._larger: list[int] = np.maximum(before, after).tolist()
        self.steady: list[int] = np.minimum(before, after).tolist()
        self.live: list[int] = before.tolist()
        self.started, self.stopped = [0] * len(self.live), [0] * len(self.live)
        self._stopped_up = [0] * len(self.live)
        self.reached: dict[int, int] = {
            each: size for each, size in enumerate(self.steady) if size and self._workloads[each].spec.quorum
        }
        self._up: list[int] = list(self.live)
        for workload, count in self.health.not_up.items():
            self._up[workload] -= count
        self.up_before = list(self._up)
        self._released = {machine for machine in self.health.down if not target.on[machine]}
        # By machine: the workloads with no surge whose stopped replicas may still run there, as nothing can reach it.
        self.unfenced: dict[int, Counter[int]] = defaultdict(Counter)
        self._unfenced_of = [0] * len(self.live)
        self._index_budgets(problem)

    def _index_budgets(self, problem: Problem) -> None:
        self.budgets = problem.fleet.spec.disruption_budgets
        self.budgets_of: dict[int, list[int]] = defaultdict(list)
        # For each budget: how many more replicas may go down. It is negative if too many are down already.
        self._allowance = []
        for number, budget in enumerate(self.budgets):
            members = [problem.fleet.workload_index[name] for name in dict.fromkeys(budget.workloads)]
            for member in members:
                self.budgets_of[member].append(number)
            counted = sum(self._counted(number, member, self._up[member]) for member in members)
            if budget.min_available is not None:
                least = min(budget.min_available, sum(self._after[member] for member in members))
            else:
                least = sum(self.steady[member] for member in members) - (budget.max_unavailable or 0)
            self._allowance.append(counted - least)

    def _counted(self, budget: int, workload: int, up: int) -> int:
        """Under `max_unavailable`, one workload's surge does not make up for another's replica that is down."""
        return up if self.budgets[budget].min_available is not None else min(up, self.steady[workload])

    def _recount(self, workload: int) -> None:
        """Bring a workload's count of replicas that are up, and its budgets, into line with all else."""
        up = self.live[workload] - self.stopped[workload] - self.health.not_up.get(workload, 0)
        for number in self.budgets_of.get(workload, ()):
            change = self._counted(number, workload, up) - self._counted(number, workload, self._up[workload])
            self._allowance[number] += change
        self._up[workload] = up

    def up(self, workload: int) -> int:
        """Return how many replicas are sure to be up throughout the open wave."""
        return self._up[workload]

    def may_start(self, workload: int) -> bool:
        """Tell whether one more start stays within the surge. A quorum changes by one voter a wave."""
        if workload in self.reached and (self.started[workload] or self._stopped_up[workload]):
            return False
        live = self.live[workload] + self._unfenced_of[workload] + self.started[workload]
        return live < self._larger[workload] + self._workloads[workload].max_surge and self.health.may_start(workload)

    def spare(self, workload: int) -> int:
        """Return how many more replicas may stop with none down that could be up, or minus the number that are."""
        return self._up[workload] - min(self.steady[workload], self._up_after(workload))

    def _up_after(self, workload: int) -> int:
        return self._after[workload] - self.health.not_up_at_the_end.get(workload, 0)

    def stop_barred_by(self, workload: int) -> str | None:
        """Name the rule that forbids one more stop of a replica that is up."""
        # A workload that is short of its pace, before and after, need only get no shorter.
        best = max(self.up_before[workload], self._up_after(workload))
        least = min(self.steady[workload] - self._workloads[workload].max_unavailable, best)
        if self._up[workload] <= least:
            return "max_unavailable"
        if workload in self.reached and not self._keeps_quorum(workload):
            return "quorum"
        if workload in self.budgets_of and self.spent_budget(workload) is not None:
            return "disruption_budgets"
        return None

    def may_stop(self, replica: RolloutReplica) -> bool:
        """Tell whether the pace lets a replica stop. One that is not up always may."""
        return not self.health.is_up(replica) or not self.stop_barred_by(replica.workload)

    def spent_budget(self, workload: int) -> int | None:
        """Return a disruption budget of the workload that lets no more of its replicas go down."""
        up = self._up[workload]
        for number in self.budgets_of.get(workload, ()):
            if self._allowance[number] < self._counted(number, workload, up) - self._counted(number, workload, up - 1):
                return number
        return None

    def _keeps_quorum(self, workload: int) -> bool:
        """Tell whether a quorum may lose one voter in this wave."""
        if self.started[workload] or self._stopped_up[workload]:
            return False
        return 2 * (self._up[workload] - 1) > self.reached[workload]

    def count_start(self, replica: RolloutReplica, sign: int) -> None:
        """Count a start in the open wave, or with -1 take the last one back."""
        self.started[replica.workload] += sign
        (self.health.start if sign > 0 else self.health.take_back_start)(replica)

    def count_stop(self, replica: RolloutReplica, sign: int) -> None:
        """Count a stop in the open wave, or with -1 take the last one back."""
        self.stopped[replica.workload] += sign
        if (self.health.stop if sign > 0 else self.health.take_back_stop)(replica):
            self._stopped_up[replica.workload] += sign
        self._recount(replica.workload)

    def needs_fence(self, replica: RolloutReplica) -> bool:
        """Tell whether a replica counts as live until its machine, which is down, is released."""
        return replica.machine in self._released and not self._workloads[replica.workload].max_surge

    def _await_fence(self, replica: RolloutReplica, sign: int) -> None:
        if self.needs_fence(replica):
            self.unfenced[replica.machine][replica.workload] += sign
            self._unfenced_of[replica.workload] += sign

    def shift(self, replica: RolloutReplica, sign: int) -> None:
        """Put a replica in place or take it away, between waves."""
        self.live[replica.workload] += sign
        self.health.shift(replica, sign)
        self._await_fence(replica, -sign)
        self._recount(replica.workload)

    def restore(self, reached: Mapping[int, int], condition: Condition) -> None:
        """Set, between waves, what depends on the way that led to the present replicas."""
        self.reached.update(reached)
        for workload in self.health.restore(condition):
            self._recount(workload)

    def close(self, starts: list[RolloutReplica], stops: list[RolloutReplica], releases: list[int]) -> None:
        """Make the open wave's actions part of the live counts."""
        self.health.close()
        for replica in stops if self._released else ():
            self._await_fence(replica, 1)
        for machine in releases:
            for workload, count in self.unfenced.pop(machine, {}).items():
                self._unfenced_of[workload] -= count
        for workload in {replica.workload for replica in (*starts, *stops)}:
            self.live[workload] += self.started[workload] - self.stopped[workload]
            self.started[workload] = self.stopped[workload] = self._stopped_up[workload] = 0
            self._recount(workload)
            if workload in self.reached:
                self.reached[workload] = max(self.reached[workload], self.size_of_quorum(workload))

    def size_of_quorum(self, workload: int) -> int:
        """Return the size that a quorum has once the open wave's starts are live, up to its final one."""
        live = self.live[workload] + self._unfenced_of[workload] + self.started[workload]
        return min(live, self._after[workload])
