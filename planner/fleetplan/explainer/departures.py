"""Why a plan takes a replica off its machine: what would happen if that one stayed and the rest went as planned."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from fleetplan.explainer.planned import Planned
from fleetplan.problem.layout import Layout, settle
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.verdicts import verdicts
from fleetplan_models.explanation import Departure
from fleetplan_models.verdicts import Verdict
from fleetplan_models.words import listed


class _Move(NamedTuple):
    """A running replica that leaves, by its position among the running ones."""

    running: int
    workload: int
    home: int
    # The position in the layout of the replica that stands in for it, if any does.
    arrival: int | None = None


class _Why(NamedTuple):
    """The fields of a `Departure` that explain it."""

    cause: Any
    reason: str
    verdicts: tuple[Verdict, ...] = ()


def _moves(planned: Planned) -> Iterator[_Move]:
    """Pair each running replica that leaves with one of its workload that arrives, on its own machine if any does."""
    problem, layout = planned.problem, planned.layout
    arrivals = defaultdict(list)
    for arrival in planned.arrivals.tolist():
        arrivals[int(layout.workload[arrival])].append(arrival)
    unpaired = []
    for running in np.setdiff1d(np.arange(len(problem.running_machine)), planned.origin).tolist():
        move = _Move(running, int(problem.running_workload[running]), int(problem.running_machine[running]))
        waiting = arrivals[move.workload]
        if at_home := [arrival for arrival in waiting if layout.machine[arrival] == move.home]:
            waiting.remove(at_home[0])
            yield move._replace(arrival=at_home[0])
        else:
            unpaired.append(move)
    for move in unpaired:
        waiting = arrivals[move.workload]
        yield move._replace(arrival=waiting.pop(0)) if waiting else move


def _replacements(planned: Planned, moves: Collection[_Move]) -> Iterator[tuple[int, int, int | None]]:
    """Yield the workload and machine of each replica on a machine that is down, with an arrival that no move took."""
    stranded, taken = planned.problem.stranded, {move.arrival for move in moves}
    spare = defaultdict(list)
    for arrival in planned.arrivals.tolist():
        if arrival not in taken:
            spare[int(planned.layout.workload[arrival])].append(arrival)
    for workload, home in zip(stranded.workload.tolist(), stranded.machine.tolist(), strict=True):
        yield workload, home, spare[workload].pop() if spare[workload] else None


def _if_it_stayed(planned: Planned, move: _Move) -> tuple[Verdict, ...]:
    ledger, layout = planned.ledger, planned.layout
    with Transaction(ledger):
        if move.arrival is not None:
            ledger.remove(move.workload, int(layout.machine[move.arrival]), int(layout.devices[move.arrival]))
        if not ledger.on[move.home]:
            ledger.switch_on(move.home)
        return verdicts(ledger, move.workload, move.home, staying=True)


def _undone(planned: Planned, move: _Move) -> Layout:
    problem, layout = planned.problem, planned.layout
    gone = [] if move.arrival is None else [move.arrival]
    before = problem.running_workload, problem.running_machine, problem.running_devices
    after = layout.workload, layout.machine, layout.devices
    workload, machines, devices = (
        np.append(np.delete(new, gone), old[move.running]) for old, new in zip(before, after, strict=True)
    )
    return settle(problem, layout.candidates, workload, machines, devices, keep_on=layout.on, commit=layout.commit)


def _told(found: Collection[Verdict]) -> str:
    return "; ".join(f"{each.rule}: {each.reason}" for each in found)


def _by_rules(planned: Planned, move: _Move, newcomers: set[str]) -> _Why | None:
    """Say what would bar it from staying, if anything would."""
    found = _if_it_stayed(planned, move)
    if lasting := [each for each in found if each.retry == "never"]:
        return _Why("rule", f"it cannot stay ({_told(lasting)})", found)
    if not planned.layout.on[move.home]:
        machine = planned.problem.candidates[move.home]
        price = f", which is priced at {float(machine.price):g} an hour" if machine.price else ""
        return _Why("released", f"the plan releases {machine.name}{price}")
    holders = {name for each in found for name in each.held_by} - {planned.problem.workloads[move.workload].name}
    if takers := sorted(holders & newcomers):
        return _Why("makes-way", f"it makes way for {listed(takers)} ({_told(found)})", found)
    return _Why("rule", f"it cannot stay ({_told(found)})", found) if found else None


def _by_goals(planned: Planned, move: _Move) -> _Why:
    if not planned.clock.left:
        return _Why("unknown", "it could stay; time ran out before the goals were compared")
    home = planned.names[move.home]
    cause, reason = planned.judge(_undone(planned, move), f"keeping it on {home}")
    outdated = planned.problem.workloads[move.workload].spec.outdated
    if cause == "not-needed" and any(old.machine == home for old in outdated):
        return _Why("outdated", "it is outdated, and so is replaced in any case")
    return _Why(cause, reason)


def _why(planned: Planned, move: _Move, newcomers: set[str]) -> _Why:
    subject = planned.problem.workloads[move.workload]
    if move.arrival is None and planned.ledger.totals[move.workload] >= subject.high:
        return _Why("replicas", f"{len(subject.spec.running)} run, and {subject.high} are wanted")
    if move.arrival is not None and planned.layout.machine[move.arrival] == move.home:
        return _Why("devices", "it changes GPU devices, so that the others on the machine fit")
    return _by_rules(planned, move, newcomers) or _by_goals(planned, move)


def departures(planned: Planned, workload: int | None, machine: int | None) -> Iterator[Departure]:
    """Yield why each replica leaves.

    Args:
        planned: The plan.
        workload: The one whose replicas are wanted, or None for all.
        machine: The one that they leave, or None for any.
    """
    problem, layout = planned.problem, planned.layout
    newcomers = defaultdict(set)
    for arrival in planned.arrivals.tolist():
        newcomers[int(layout.machine[arrival])].add(problem.workloads[layout.workload[arrival]].name)
    moves = list(_moves(planned))
    for move in sorted(moves):
        if workload in (None, move.workload) and machine in (None, move.home):
            yield Departure(
                workload=problem.workloads[move.workload].name,
                machine=planned.names[move.home],
                to=None if move.arrival is None else planned.names[layout.machine[move.arrival]],
                **_why(planned, move, newcomers[move.home])._asdict(),
            )
    for stranded, home, replacement in _replacements(planned, moves):
        if workload in (None, stranded) and machine in (None, home):
            yield Departure(
                workload=problem.workloads[stranded].name,
                machine=planned.names[home],
                to=None if replacement is None else planned.names[layout.machine[replacement]],
                cause="down",
                reason=f"{planned.names[home]} is down, so replacing it is no move",
            )
