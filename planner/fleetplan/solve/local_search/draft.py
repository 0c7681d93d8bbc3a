"""A placement in the making: a row for every replica that could run, each with the machine that it calls home."""

from dataclasses import dataclass, replace

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.values import busy_machines, match_running, rank_within
from fleetplan.problem.layout import Layout
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.staying import anchors
from fleetplan.solve.kernels.board import NONE, WISH
from fleetplan.solve.local_search.tables import tables
from fleetplan.solve.presolve.sizes import sizes

# The machine of an optional replica that is not placed. NONE is the machine of one that is yet to be dealt.
LEFT_OUT = -2
_MOST_OPTIONAL = 400_000


@per_object
def replica_rows(problem: Problem) -> Ints:
    """Return how many replicas of each workload a draft holds: its maximum, unless that could never fit."""
    size, high = sizes(problem), problem.high
    if not problem.fleet.offers:
        total = size.room[size.usable].sum(axis=0, dtype=np.float64)
        fitting = np.where(size.demand > 0, total / np.maximum(size.demand, 1), np.inf).min(axis=1, initial=np.inf)
        high = np.minimum(np.minimum(high, fitting + 1).astype(np.int64), machine_caps(problem) * problem.declared)
    least = np.maximum(problem.low, problem.keepable)
    optional = np.maximum(0, high - least)
    return least + np.minimum(optional, max(1, _MOST_OPTIONAL // max(1, int(np.count_nonzero(optional)))))


@dataclass(frozen=True, eq=False)
class Draft:
    # For each machine: its candidate, and whether replicas may use it.
    candidates: Ints
    open: Bools
    # For each replica, sorted by workload: its machine, and its position among the running replicas or NONE.
    workload: Ints
    machine: Ints
    home: Ints

    def with_machines(self, open_machines: Bools, bought: Ints) -> "Draft":
        """Return the draft with these machines open and more bought. Replicas on the others are to be dealt again."""
        lifted = (self.machine >= 0) & ~np.append(open_machines, True)[self.machine.clip(NONE)]
        return replace(
            self,
            candidates=np.concatenate([self.candidates, bought]),
            open=np.concatenate([open_machines, np.ones(len(bought), dtype=np.bool_)]),
            machine=np.where(lifted, NONE, self.machine),
        )

    def compacted(self, problem: Problem) -> "Draft":
        """Return the draft without the bought machines that are closed."""
        kept = self.open | (np.arange(len(self.open)) < problem.declared)
        machines = np.append(np.cumsum(kept) - 1, [LEFT_OUT, NONE])[self.machine]
        return replace(self, candidates=self.candidates[kept], open=self.open[kept], machine=machines)

    def without_idle_machines(self) -> "Draft":
        return replace(self, open=np.bincount(self.machine[self.machine >= 0], minlength=len(self.open)) > 0)

    def without_optional(self, problem: Problem, *, keep_homes: bool) -> "Draft":
        """Return the draft with each workload at its minimum. With `keep_homes`, no replica leaves its home."""
        home = self.machine == self.home_machines(problem)
        order = np.lexsort((~home, self.machine < 0, self.workload))
        surplus = order[rank_within(self.workload[order]) >= problem.low[self.workload[order]]]
        machines = self.machine.copy()
        machines[surplus[~(home & (keep_homes | problem.pinned[self.workload]))[surplus]]] = LEFT_OUT
        return replace(self, machine=machines)

    def dissatisfied(self, problem: Problem) -> Ints:
        """Return the placed replicas that miss a wish."""
        static = tables(problem)
        rows = static.kinds[self.workload, WISH]
        wishing = np.flatnonzero((rows != NONE) & (self.machine >= 0))
        missing: Ints = wishing[static.misses[rows[wishing], self.candidates[self.machine[wishing]]] > 0]
        return missing

    def home_machines(self, problem: Problem) -> Ints:
        return np.append(problem.running_machine, NONE)[self.home]


def draft_of(problem: Problem, layout: Layout) -> Draft:
    """Return a layout's draft, with its busy machines open. Mandatory replicas that it lacks are to be dealt."""
    placed = ~problem.is_daemon[layout.workload]
    placed &= problem.access[problem.profile[layout.workload], layout.candidates[layout.machine]] != BARRED
    workload, machines = layout.workload[placed], layout.machine[placed]
    home = match_running(problem, workload, machines, layout.devices[placed])
    totals = problem.totals(workload)
    absent = np.repeat(np.arange(len(totals)), np.maximum(0, replica_rows(problem) - totals))
    mandatory = totals[absent] + rank_within(absent) < problem.low[absent]
    workload, machines = (
        np.concatenate([workload, absent]),
        np.concatenate([machines, np.where(mandatory, NONE, LEFT_OUT)]),
    )
    home = np.concatenate([home, np.full(len(absent), NONE)])
    order = np.lexsort((home == NONE, workload))
    workload, machines, home = workload[order], machines[order], home[order]
    # Replicas that are away take the vacant homes, those that could be returned to first.
    vacant = np.setdiff1d(np.arange(len(problem.running_machine)), home)
    vacant = vacant[np.lexsort((~anchors(problem).viable[vacant], problem.running_workload[vacant]))]
    owner = problem.running_workload[vacant]
    turn = np.bincount(workload[home != NONE], minlength=len(totals))[owner] + rank_within(owner)
    wanted = turn < problem.keepable[owner]
    home[np.searchsorted(workload, owner[wanted]) + turn[wanted]] = vacant[wanted]
    return Draft(layout.candidates, busy_machines(problem, layout), workload, machines, home)
