"""Why a plan takes a replica off its machine: what would happen if that one stayed and the rest went as planned."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from fleetplan.explainer.planned import Planned
from fleetplan.problem.layout import Layout, Replica, settle
from fleetplan.problem.verdicts import verdicts
from fleetplan_models.explanation import Departure
from fleetplan_models.verdicts import Verdict
from fleetplan_models.words import listed


def _pairs(planned: Planned) -> Iterator[tuple[int, int | None]]:
    """Pair each running replica that leaves with one of its workload that arrives, on its own machine if any does."""
    problem, layout, arrivals = planned.problem, planned.layout, defaultdict(list)
    for each in planned.arrivals.tolist():
        arrivals[int(layout.workload[each])].append(each)
    rest = []
    for each in np.setdiff1d(np.arange(len(problem.running_machine)), planned.origin).tolist():
        waiting = arrivals[int(problem.running_workload[each])]
        if (near := next((at for at in waiting if layout.machine[at] == problem.running_machine[each]), None)) is None:
            rest.append(each)
        else:
            waiting.remove(near)
            yield each, near
    for each in rest:
        waiting = arrivals[int(problem.running_workload[each])]
        yield each, waiting.pop(0) if waiting else None


def _if_it_stayed(planned: Planned, workload: int, home: int, instead: Replica | None) -> tuple[Verdict, ...]:
    ledger, released = planned.ledger, not planned.ledger.on[home]
    if instead:
        ledger.remove(*instead)
    if released:
        ledger.switch_on(home)
    found = verdicts(ledger, workload, home, staying=True)
    if released:
        ledger.switch_off(home)
    if instead:
        ledger.add(*instead)
    return found


def _undone(planned: Planned, running: int, arrival: int | None) -> Layout:
    problem, layout = planned.problem, planned.layout
    kept = np.arange(len(layout.machine)) != (-1 if arrival is None else arrival)
    before = (problem.running_workload, problem.running_machine, problem.running_devices)
    after = (layout.workload, layout.machine, layout.devices)
    workload, machines, devices = (np.append(new[kept], old[running]) for old, new in zip(before, after, strict=True))
    return settle(problem, layout.candidates, workload, machines, devices, keep_on=layout.on, commit=layout.commit)


def _cause(planned: Planned, running: int, arrival: int | None, newcomers: set[str]) -> dict[str, Any]:
    problem, layout = planned.problem, planned.layout
    workload, home = int(problem.running_workload[running]), int(problem.running_machine[running])
    subject, machine = problem.workloads[workload], problem.candidates[home]
    if arrival is None and planned.ledger.totals[workload] >= subject.high:
        return {"cause": "replicas", "reason": f"{len(subject.spec.running)} run, and {subject.high} are wanted"}
    if arrival is not None and layout.machine[arrival] == home:
        return {"cause": "devices", "reason": "it changes GPU devices, so that the others on the machine fit"}
    instead = None if arrival is None else (workload, int(layout.machine[arrival]), int(layout.devices[arrival]))
    found = _if_it_stayed(planned, workload, home, instead)
    fixed = tuple(each for each in found if each.retry == "never")
    if not fixed and not layout.on[home]:
        price = f", which is priced at {float(machine.price):g} an hour" if machine.price else ""
        return {"cause": "released", "reason": f"the plan releases {machine.name}{price}"}
    if found:
        told = "; ".join(f"{each.rule}: {each.reason}" for each in fixed or found)
        takers = [] if fixed else sorted({name for each in found for name in each.held_by} & newcomers - {subject.name})
        if takers:
            return {
                "cause": "makes-way",
                "reason": f"it makes way for {listed(takers)} ({told})",
                "verdicts": found,
            }
        return {"cause": "rule", "reason": f"it cannot stay ({told})", "verdicts": found}
    if not planned.clock.left:
        return {"cause": "unknown", "reason": "it could stay; time ran out before the goals were compared"}
    cause, reason = planned.judge(_undone(planned, running, arrival), f"keeping it on {machine.name}")
    if cause == "not-needed" and any(old.machine == machine.name for old in subject.spec.outdated):
        return {"cause": "outdated", "reason": "it is outdated, and so is replaced in any case"}
    return {"cause": cause, "reason": reason}


def departures(planned: Planned, workload: int | None, machine: int | None) -> Iterator[Departure]:
    """Yield why each replica leaves, of one workload or of all, from one machine or from any."""
    problem, layout, newcomers = planned.problem, planned.layout, defaultdict(set)
    for each in planned.arrivals.tolist():
        newcomers[int(layout.machine[each])].add(problem.workloads[layout.workload[each]].name)
    for running, arrival in sorted(_pairs(planned)):
        own, home = int(problem.running_workload[running]), int(problem.running_machine[running])
        if workload in (None, own) and machine in (None, home):
            yield Departure(
                workload=problem.workloads[own].name,
                machine=planned.names[home],
                to=None if arrival is None else planned.names[layout.machine[arrival]],
                **_cause(planned, running, arrival, newcomers[home]),
            )
