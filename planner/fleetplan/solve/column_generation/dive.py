"""Round the patterns to whole machines, a few at a time, pricing afresh for what is left."""

from collections.abc import Generator

import numpy as np

from fleetplan.problem.primitives import Ints
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.columns import Columns
from fleetplan.solve.column_generation.master import Master

# Each step fixes at least this share of the machines left, and then prices this many rounds.
_SHARE, _ROUNDS = 0.06, 2
# A class, and the shape of each replica on one machine of it.
Loaded = tuple[int, Ints]


def dive(
    columns: Columns, clock: Clock, random: np.random.Generator, noise: float
) -> Generator[None, None, list[Loaded]]:
    """Yield between rounds, and return the machines. Their loads may leave some replicas out if time runs short."""
    master = columns.master
    shapes, classes = master.residual.shapes, master.residual.classes
    full_cap, last = master.cap.copy(), clock.left
    left, spare = shapes.high.copy(), classes.most.copy()
    zone_left = shapes.zone_high.copy()
    spot_left = np.minimum(left, shapes.spot_most + shapes.spot_share * (left - shapes.low) + 1e-6).astype(np.int64)
    fixed: dict[int, int] = {}
    barred: set[int] = set()
    machines: list[Loaded] = []

    def fix(index: int, count: int) -> None:
        kind, load, variable = master.patterns[index]
        fixed[index] = fixed.get(index, 0) + count
        variable.SetLb(fixed[index])
        np.subtract.at(left, load, count)
        np.subtract.at(zone_left[:, classes.zone[kind]], load, count)
        np.subtract.at(spot_left, load, count * classes.spot[kind])
        spare[kind] -= count
        machines.extend([(kind, load)] * count)

    def wanted_on(kind: int) -> Ints:
        return np.minimum(np.minimum(left, zone_left[:, classes.zone[kind]]), spot_left if classes.spot[kind] else left)

    def copies(index: int) -> int:
        kind, load, _ = master.patterns[index]
        shape, count = np.unique(load, return_counts=True)
        return int(min(spare[kind], (wanted_on(kind)[shape] // count).min()))

    while master.solve(clock):
        amounts = master.amounts.copy()
        amounts[list(fixed)] -= list(fixed.values())
        live = np.flatnonzero(amounts > 1e-4)
        live = live[np.argsort(-amounts[live] * random.uniform(1 - noise, 1, len(live)), kind="stable")].tolist()
        before = len(machines)
        for index in live:
            if count := min(int(amounts[index] + 1e-4), copies(index)):
                fix(index, count)
        # Steps lengthen so that they end in time. Each is quicker than the last, which leaves a margin.
        steps_left, last = clock.left / max(1e-4, last - clock.left), clock.left
        haste = max(_SHARE, 1 - max(1.0, amounts.sum()) ** (-0.5 / max(steps_left, 1e-3)))
        wanted = max(1, int(haste * amounts.sum()))
        for index in live:
            if len(machines) - before < wanted and amounts[index] < 1 - 1e-4 and copies(index):
                fix(index, 1)
        if len(machines) == before:
            break
        master.cap = np.minimum(full_cap, [wanted_on(kind) for kind in range(len(full_cap))])
        _bar_overshoots(master, fixed, barred, live)
        for _ in range(_ROUNDS):
            if not master.solve(clock) or not columns.improve(clock):
                break
        yield
    master.cap = full_cap
    for index in barred | fixed.keys():
        master.patterns[index].machines.SetBounds(0, np.inf)
    return machines


def _bar_overshoots(master: Master, fixed: dict[int, int], barred: set[int], live: list[int]) -> None:
    """Bar the loads that hold more of a shape than is left. One that was in use comes back without the surplus."""
    loads = [pattern.load for pattern in master.patterns]
    owner = np.repeat(np.arange(len(loads)), [len(load) for load in loads])
    keys = owner * master.cap.shape[1] + np.concatenate(loads)
    kinds = np.array([pattern.kind for pattern in master.patterns])
    surplus = np.arange(len(keys)) - np.searchsorted(keys, keys) >= master.cap[kinds[owner], keys % master.cap.shape[1]]
    for index in set(owner[surplus].tolist()) - barred:
        barred.add(index)
        master.patterns[index].machines.SetUb(fixed.get(index, 0))
        if index in live:
            master.add(int(kinds[index]), loads[index][~surplus[owner == index]])
