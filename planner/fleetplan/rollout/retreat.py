"""An end state near one that cannot be reached: all that was done stays done, and only the stuck moves are given up."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fleetplan.problem.layout import as_columns, settle
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.rollout.health import unready_replicas
from fleetplan.rollout.obstacles import waiting
from fleetplan.rollout.order import Route
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica, Snapshot
from fleetplan.rollout.state import RolloutState, Wave


def _with_all_on(state: RolloutState) -> Ledger:
    """Return a ledger of the end state in which no machine is released yet, so that each still has its daemons."""
    problem, target, origin = state.problem, state.target, state.origin
    ordinary = Snapshot.of(target).rows(~problem.is_daemon[target.workload])
    daemons = origin.rows(problem.is_daemon[origin.workload])
    layout = replace(
        target,
        on=np.ones_like(target.on),
        workload=np.concatenate([ordinary.workload, daemons.workload]),
        machine=np.concatenate([ordinary.machine, daemons.machine]),
        devices=np.concatenate([ordinary.devices, daemons.devices]),
    )
    return Ledger(problem, layout)


def _give_up_starts(state: RolloutState, ledger: Ledger) -> list[int]:
    """Take the starts that never happened off the ledger. Return their workloads."""
    stuck = waiting(state)
    for start in stuck:
        for _ in range(-state.owed(start)):
            ledger.remove(start.workload, start.machine, start.devices)
    return list(dict.fromkeys(start.workload for start in stuck))


def _give_up_unready(state: RolloutState, ledger: Ledger) -> list[int]:
    """Where a workload only shrinks, and may stop no more that are up, drop unready ones instead. Return those."""
    health = state.availability.health
    changed: list[int] = []
    for workload, machine in unready_replicas(state.problem).elements():
        leavers = 0 if state.to_come(workload) else sum(map(state.owed, state.to_leave(workload)))
        staying = [replica for replica in ledger.replicas_on(machine) if replica[0] == workload]
        if staying and leavers > changed.count(workload) and health.has_staying_unready(workload, machine):
            ledger.remove(*staying[0])
            changed.append(workload)
    return changed


def _keep_leavers(state: RolloutState, ledger: Ledger, workload: int, wanted: int) -> None:
    """Let a workload's leavers stay where they are, as far as they fit and it is short of `wanted` replicas."""
    for leaver, count in state.excess[workload].items():
        if leaver.old != CURRENT:
            continue
        for _ in range(min(count, wanted - ledger.totals[workload])):
            if ledger.fits_with_partners(workload, leaver.machine, staying=True):
                ledger.add(workload, leaver.machine, leaver.devices)


def _place_the_rest(state: RolloutState, ledger: Ledger, workloads: list[int], wanted: list[int]) -> bool:
    """Bring these workloads back to their counts by first fit. Return whether every count is as wanted."""

    def unreleased_first(_: int, machines: Ints) -> Iterable[int]:
        return map(int, machines[np.argsort(~state.target.on[machines], kind="stable")])

    def is_taken(workload: int, machine: int) -> bool:
        start = RolloutReplica(workload, machine, ledger.pick_devices(workload, machine) or 0)
        return state.occupancy.obstacle(start) is not None

    # Best is room that is free already, as the way there is then sure.
    in_free_room = FirstFit(ledger, arrange=unreleased_first, vetoes=is_taken)
    anywhere = FirstFit(ledger, arrange=unreleased_first)
    for workload in workloads:
        while ledger.totals[workload] < wanted[workload]:
            if not in_free_room.place_one(workload) and not anywhere.place_one(workload):
                return False
    return ledger.totals == wanted


def _renumbered(wave: Wave, numbers: list[int], kept: Bools) -> Wave:
    def moved(replicas: list[RolloutReplica]) -> list[RolloutReplica]:
        return [replica._replace(machine=numbers[replica.machine]) for replica in replicas]

    buys = [numbers[machine] for machine in wave.buys if kept[machine]]
    return Wave(buys, moved(wave.starts), moved(wave.stops), list(wave.releases))


def _route_towards(state: RolloutState, ledger: Ledger) -> Route:
    """Return the ledger's end state with the waves so far, less the purchases that neither has a use for."""
    problem, target = state.problem, state.target
    everywhere = range(len(target.candidates))
    workloads, machines, devices = as_columns([each for machine in everywhere for each in ledger.replicas_on(machine)])
    declared = np.arange(len(target.candidates)) < problem.declared
    used = np.zeros_like(target.on)
    used[[start.machine for wave in state.waves for start in wave.starts]] = True
    used[declared] = False
    used[machines[~problem.is_daemon[workloads]]] = True
    layout = settle(problem, target.candidates, workloads, machines, devices, keep_on=used | (target.on & declared))

    kept = used | declared
    numbers = np.cumsum(kept) - 1
    origin = state.origin.rows(kept[state.origin.machine])
    origin = origin._replace(machine=numbers[origin.machine])
    new_numbers = numbers.tolist()
    waves = [_renumbered(wave, new_numbers, kept) for wave in state.waves]
    return Route(origin, layout, list(filter(None, waves)))


def retreat(state: RolloutState) -> Route | None:
    """Return an end state with the same counts, which may yet break a rule, with the waves that lead near it.

    Args:
        state: A rollout that is stuck.
    """
    if not all(state.availability.health.down.issuperset(wave.releases) for wave in state.waves):
        return None
    ledger = _with_all_on(state)
    wanted = list(ledger.totals)
    unfinished = [*_give_up_starts(state, ledger), *_give_up_unready(state, ledger)]
    for workload in unfinished:
        _keep_leavers(state, ledger, workload, wanted[workload])
    if not _place_the_rest(state, ledger, unfinished, wanted):
        return None
    near = _route_towards(state, ledger)
    if unready_replicas(state.problem):
        # Which starts are ready depends on all the stops of a rollout, so its first waves need not suit another end.
        return near._replace(waves=[])
    is_still_released = not any(near.target.on[wave.releases].any() for wave in near.waves)
    return near if is_still_released else None
