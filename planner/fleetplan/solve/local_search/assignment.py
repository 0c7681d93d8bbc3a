"""What the local search works on: a machine for every replica that could run, which may break rules."""

from dataclasses import dataclass, replace

import numpy as np

from fleetplan._core import LEFT_OUT, UNASSIGNED
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem import devices
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.occupancy import busy_machines
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.staying import anchors, match_running, rank_within
from fleetplan.solve.presolve.narrowing import most_fitting

# The home of a replica that does not run yet. As an index, it reads what is appended to an array.
NO_HOME = -1
# All workloads together get at most this many optional replicas, which bounds the memory of a huge range.
_MOST_OPTIONAL = 400_000


@per_object
def replica_counts(problem: Problem) -> Ints:
    """Return how many replicas of each workload an assignment holds: its maximum, unless that could never fit."""
    most = most_fitting(problem)
    least = np.maximum(problem.low, problem.keepable)
    optional = np.maximum(0, most - least)
    allowance = max(1, _MOST_OPTIONAL // max(1, int(np.count_nonzero(optional))))
    return least + np.minimum(optional, allowance)


@dataclass(frozen=True, eq=False)
class Assignment:
    """Replicas, daemons aside, on machines. The declared machines come first, and the replicas are sorted by workload.

    Attributes:
        problem: The problem.
        candidates: By machine: its candidate.
        open: By machine: whether replicas may use it.
        workload: By replica: its workload.
        machine: By replica: its machine, or UNASSIGNED if it must still be inserted, or LEFT_OUT if it does not run.
        home: By replica: its position among the running replicas, or NO_HOME.
    """

    problem: Problem
    candidates: Ints
    open: Bools
    workload: Ints
    machine: Ints
    home: Ints

    @property
    def placed(self) -> Bools:
        """By replica: whether it is on a machine."""
        return self.machine >= 0

    @property
    def open_candidates(self) -> Ints:
        """The candidate of each open machine."""
        return self.candidates[self.open]

    @property
    def home_machine(self) -> Ints:
        """By replica: the machine where it runs now, or NO_HOME."""
        return np.append(self.problem.running_machine, NO_HOME)[self.home]

    @property
    def home_devices(self) -> Ints:
        """By replica: the devices that it runs on now."""
        return np.append(self.problem.running_devices, 0)[self.home]

    @property
    def at_home(self) -> Bools:
        """By replica: whether it is on the machine where it runs now."""
        at_home: Bools = self.placed & (self.machine == self.home_machine)
        return at_home

    def among(self, running: Bools) -> Bools:
        """Return, by replica, whether it is one of those that a mask over the running replicas marks."""
        return np.append(running, False)[self.home]

    def paying(self, cost: AssignmentCost) -> Ints:
        """Return the replicas that cost something where they are."""
        row = cost.row[self.workload]
        priced = np.flatnonzero((row != NO_ROW) & self.placed)
        paying: Ints = priced[cost.cost[row[priced], self.candidates[self.machine[priced]]] > 0]
        return paying

    def with_machines(self, open_machines: Bools, bought: Ints | None = None) -> "Assignment":
        """Return it on other machines. The replicas of those that close become unassigned.

        Args:
            open_machines: Which of its machines are open.
            bought: The candidates of further open machines.
        """
        bought = self.candidates[:0] if bought is None else bought
        lifted = self.placed
        lifted[lifted] = ~open_machines[self.machine[lifted]]
        return replace(
            self,
            candidates=np.concatenate([self.candidates, bought]),
            open=np.concatenate([open_machines, np.ones(len(bought), dtype=np.bool_)]),
            machine=np.where(lifted, UNASSIGNED, self.machine),
        )

    def compacted(self) -> "Assignment":
        """Return it without the bought machines that are closed."""
        kept = self.open.copy()
        kept[: self.problem.declared] = True
        placed, machine = self.placed, self.machine.copy()
        machine[placed] = (np.cumsum(kept) - 1)[machine[placed]]
        return replace(self, candidates=self.candidates[kept], open=self.open[kept], machine=machine)

    def without_idle_machines(self) -> "Assignment":
        """Return it with the empty machines closed."""
        return replace(self, open=np.bincount(self.machine[self.placed], minlength=len(self.open)) > 0)

    def without_optional(self, *, keep_homes: bool) -> "Assignment":
        """Return it with each workload at its minimum.

        Args:
            keep_homes: Whether the replicas that are at home stay even so.
        """
        at_home = self.at_home
        order = np.lexsort((~at_home, ~self.placed, self.workload))
        surplus = order[rank_within(self.workload[order]) >= self.problem.low[self.workload[order]]]
        stays = at_home & (keep_homes | self.problem.pinned[self.workload])
        machine = self.machine.copy()
        machine[surplus[~stays[surplus]]] = LEFT_OUT
        return replace(self, machine=machine)

    def to_layout(self) -> Layout:
        """Return the placed replicas as a layout. One at home keeps its devices."""
        placed = self.placed
        masks = np.where(self.at_home, self.home_devices, devices.UNASSIGNED)
        return settle(self.problem, self.candidates, self.workload[placed], self.machine[placed], masks[placed])


def _take_vacant_homes(problem: Problem, workload: Ints, home: Ints) -> None:
    """Give the vacant homes to the replicas that are away, those that could be returned to first.

    Of each workload's replicas, those with a home must come first.
    """
    is_vacant = np.ones(len(problem.running_machine), dtype=np.bool_)
    is_vacant[home[home != NO_HOME]] = False
    vacant = np.flatnonzero(is_vacant)
    vacant = vacant[np.lexsort((~anchors(problem).viable[vacant], problem.running_workload[vacant]))]
    owner = problem.running_workload[vacant]
    turn = problem.totals(workload[home != NO_HOME])[owner] + rank_within(owner)
    wanted = turn < problem.keepable[owner]
    home[np.searchsorted(workload, owner[wanted]) + turn[wanted]] = vacant[wanted]


def assignment_of(problem: Problem, layout: Layout) -> Assignment:
    """Return a layout as an assignment, with its busy machines open.

    Args:
        problem: The problem.
        layout: Any layout. The mandatory replicas that it lacks, or has on barred machines, become unassigned.
            Those beyond a workload's maximum are dropped.
    """
    access = problem.access[problem.profile[layout.workload], layout.candidates[layout.machine]]
    kept = ~problem.is_daemon[layout.workload] & (access != BARRED)
    workload, machine = layout.workload[kept], layout.machine[kept]
    home = match_running(problem, workload, machine, layout.devices[kept])
    at_home_first = np.argsort(home == NO_HOME, kind="stable")
    allowed = at_home_first[rank_within(workload[at_home_first]) < problem.high[workload[at_home_first]]]
    workload, machine, home = workload[allowed], machine[allowed], home[allowed]

    totals = problem.totals(workload)
    absent = np.repeat(np.arange(len(totals)), np.maximum(0, replica_counts(problem) - totals))
    mandatory = totals[absent] + rank_within(absent) < problem.low[absent]
    workload = np.concatenate([workload, absent])
    machine = np.concatenate([machine, np.where(mandatory, UNASSIGNED, LEFT_OUT)])
    home = np.concatenate([home, np.full(len(absent), NO_HOME)])

    order = np.lexsort((home == NO_HOME, workload))
    workload, machine, home = workload[order], machine[order], home[order]
    _take_vacant_homes(problem, workload, home)
    return Assignment(problem, layout.candidates, busy_machines(problem, layout), workload, machine, home)
