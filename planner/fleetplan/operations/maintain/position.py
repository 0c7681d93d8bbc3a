"""The fleet between two rounds of a maintenance."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.problem import Problem
from fleetplan.rollout.health import Seat, unready_replicas
from fleetplan.rollout.order import Route
from fleetplan.rollout.outset import Outset, transient_columns
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot, joined, standing


def _with_outdated(layout: Layout, outdated: Sequence[RolloutReplica]) -> Snapshot:
    """Return a layout's replicas, of which some are known to be outdated."""
    snapshot = Snapshot.of(layout)
    rows = defaultdict(list)
    for row in np.flatnonzero(np.isin(layout.workload, [old.workload for old in outdated])).tolist():
        rows[int(layout.workload[row]), int(layout.machine[row]), int(layout.devices[row])].append(row)
    for old in outdated:
        snapshot.old[rows[old.workload, old.machine, old.devices].pop()] = old.old
    return snapshot


@dataclass(frozen=True)
class Position:
    """A placement, with all that a rollout from it must know.

    Attributes:
        layout: The machines and replicas.
        replicas: The same replicas, with the outdated ones marked.
        unready: Those that are unready.
        left_behind: By machine and resource, what stopped replicas still hold.
    """

    layout: Layout
    replicas: Snapshot
    unready: Counter[Seat]
    left_behind: Mapping[int, Sequence[int]]

    @classmethod
    def first(cls, problem: Problem) -> "Position":
        """Return the fleet as it stands."""
        layout = running_layout(problem)
        return cls(layout, standing(problem, layout), unready_replicas(problem), {})

    def new_machines(self, target: Layout) -> list[int]:
        """Return the machines that must be bought on the way to a placement."""
        return list(range(len(self.layout.candidates), len(target.candidates)))

    def once_bought(self, problem: Problem, target: Layout) -> tuple[Snapshot, Outset]:
        """Return where a rollout to a placement begins, once its new machines have come with their daemons."""
        is_new_daemon = problem.is_daemon[target.workload] & (target.machine >= len(self.layout.candidates))
        on = np.concatenate([self.layout.on, target.on[len(self.layout.on) :]])
        return joined(self.replicas, Snapshot.of(target).rows(is_new_daemon)), Outset(
            on, self.unready, self.left_behind
        )

    def after(self, problem: Problem, route: Route, unready: Counter[Seat]) -> "Position":
        """Return the position at the end of a route from this one, given the replicas that are unready by then."""
        stops = [replica for wave in route.waves for replica in wave.stops]
        outdated = set(self.replicas.replicas(np.flatnonzero(self.replicas.old != CURRENT))).difference(stops)
        left_behind = dict(self.left_behind)
        is_transient = np.isin(np.arange(len(problem.resources)), transient_columns(problem))
        for stop in stops if is_transient.any() else ():
            if stop.old == CURRENT:
                held = np.where(is_transient, problem.demand[stop.workload], 0)
                left_behind[stop.machine] = np.add(held, left_behind.get(stop.machine, 0)).tolist()
        return Position(route.target, _with_outdated(route.target, sorted(outdated)), unready, left_behind)
