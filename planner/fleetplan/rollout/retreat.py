"""An end state near one that cannot be reached: all that was done stays done, and only the stuck moves are given up."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fleetplan.problem.layout import as_columns, settle
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Ints
from fleetplan.problem.tallies import AffinityRow
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot
from fleetplan.rollout.state import RolloutState, Wave


def _with_all_on(stage: RolloutState) -> Ledger:
    problem, target, origin = stage.problem, stage.target, stage.origin
    ordinary, daemons = ~problem.is_daemon[target.workload], problem.is_daemon[origin.workload]
    pairs = (target.workload, origin.workload), (target.machine, origin.machine), (target.devices, origin.devices)
    workload, machines, devices = (np.concatenate([after[ordinary], before[daemons]]) for after, before in pairs)
    return Ledger(
        problem, replace(target, on=np.ones_like(target.on), workload=workload, machine=machines, devices=devices)
    )


def _renumbered(wave: Wave, numbers: list[int], kept: list[bool]) -> Wave:
    def moved(pieces: list[RolloutReplica]) -> list[RolloutReplica]:
        return [piece._replace(machine=numbers[piece.machine]) for piece in pieces]

    return Wave([numbers[machine] for machine in wave.buys if kept[machine]], moved(wave.starts), moved(wave.stops))


def retreat(stage: RolloutState) -> Route | None:
    """Return an end state with the same counts, which may yet break a rule, with the waves that lead near it."""
    problem, target = stage.problem, stage.target
    if any(wave.releases for wave in stage.waves):
        return None
    ledger, stuck = _with_all_on(stage), waiting(stage)
    wanted = list(ledger.totals)
    for piece in stuck:
        for _ in range(-stage.owed(piece)):
            ledger.remove(*piece[:3])
    unfinished = list(dict.fromkeys(piece.workload for piece in stuck))
    for workload in unfinished:
        for piece, count in stage.excess[workload].items():
            for _ in range(count if piece.old == CURRENT else 0):
                blockers = ledger.blockers(workload, piece.machine, staying=True)
                if ledger.totals[workload] < wanted[workload] and all(
                    isinstance(each, AffinityRow) for each in blockers
                ):
                    ledger.add(*piece[:3])

    def arrange(_: int, machines: Ints) -> Iterable[int]:
        return map(int, machines[np.argsort(~target.on[machines], kind="stable")])

    def is_taken(workload: int, machine: int) -> bool:
        piece = RolloutReplica(workload, machine, ledger.pick_devices(workload, machine) or 0)
        return stage.occupancy.obstacle(piece) is not None

    # Best is a place that is free already, as the way there is then sure.
    fits = FirstFit(ledger, arrange=arrange, vetoes=is_taken), FirstFit(ledger, arrange=arrange)
    for workload in unfinished:
        while ledger.totals[workload] < wanted[workload]:
            if not any(fit.place_one(workload) for fit in fits):
                return None
    if ledger.totals != wanted:
        return None
    replicas = as_columns(
        [replica for machine in range(len(target.candidates)) for replica in ledger.replicas_on(machine)]
    )
    used = np.zeros_like(target.on)
    used[replicas[1][~problem.is_daemon[replicas[0]]]] = True
    used[[piece.machine for wave in stage.waves for piece in wave.starts if piece.machine >= problem.declared]] = True
    declared = np.arange(len(used)) < problem.declared
    layout = settle(problem, target.candidates, *replicas, keep_on=used | (target.on & declared))
    kept = used | declared
    numbers, is_kept = (np.cumsum(kept) - 1).tolist(), kept.tolist()
    origin = Snapshot(*(column[kept[stage.origin.machine]] for column in stage.origin))
    origin = origin._replace(machine=(np.cumsum(kept) - 1)[origin.machine])
    return Route(origin, layout, [found for wave in stage.waves if (found := _renumbered(wave, numbers, is_kept))])
