"""Between layouts, which hold numbers, and plans, which hold names."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from fleetplan.problem.devices import UNASSIGNED, to_devices, to_mask
from fleetplan.problem.layout import Layout, Replica, as_columns, name_machines, settle
from fleetplan.problem.problem import Problem
from fleetplan_models.plan import Plan

Placement = dict[str, tuple[str, ...]]
DeviceLists = dict[str, tuple[tuple[int, ...], ...]]


def _name_replicas(
    problem: Problem, names: Sequence[str], replicas: Iterable[Replica]
) -> tuple[Placement, DeviceLists]:
    machines, devices = defaultdict(list), defaultdict(list)
    for workload, machine, mask in sorted(replicas):
        machines[workload].append(names[machine])
        if mask:
            devices[workload].append(to_devices(mask))
    return (
        {problem.workloads[workload].name: tuple(found) for workload, found in machines.items()},
        {problem.workloads[workload].name: tuple(found) for workload, found in devices.items()},
    )


def end_state(problem: Problem, layout: Layout) -> Plan:
    """Return a plan that holds a layout's end state and nothing more."""
    names, purchases = name_machines(problem, layout.candidates.tolist())
    placement, devices = _name_replicas(problem, names, layout.replicas())
    losses = {lost: _name_replicas(problem, names, replicas) for lost, replicas in (layout.fallbacks or {}).items()}
    return Plan.model_construct(
        placement={workload.name: placement.get(workload.name, ()) for workload in problem.workloads},
        gpu_devices=devices,
        buy=purchases,
        release=tuple(names[machine] for machine in np.flatnonzero(~layout.on)),
        commit=layout.commit or None,
        fallbacks=None if layout.fallbacks is None else {lost: found for lost, (found, _) in losses.items()},
        fallback_devices={lost: found for lost, (_, found) in losses.items() if found} or None,
    )


def layout_of(problem: Problem, plan: Plan) -> Layout:
    """Return a plan's end state, without its fallbacks, leaving out whatever this problem does not have."""
    fleet = problem.fleet
    offers = {
        (each.instance_type, each.zone, each.market): candidate
        for candidate, each in enumerate(fleet.offers, problem.declared)
    }
    bought = {
        order.name: offers[key]
        for order in plan.buy
        if (key := (order.instance_type, order.zone, order.market)) in offers
    }
    machine_indices = {
        **fleet.machine_index,
        **{name: machine_index for machine_index, name in enumerate(bought, problem.declared)},
    }
    candidates = np.array([*range(problem.declared), *bought.values()], dtype=np.int64)
    replicas = []
    for name, machines in plan.placement.items():
        if name in fleet.workload_index:
            masks = [*map(to_mask, plan.gpu_devices.get(name, ())), *[UNASSIGNED] * len(machines)]
            for machine, mask in zip(machines, masks, strict=False):
                if (machine_index := machine_indices.get(machine)) is not None:
                    # The machine may have fewer devices than when the plan was made.
                    gone = mask >> int(problem.gpu_count[candidates[machine_index]]) > 0
                    replicas.append((fleet.workload_index[name], machine_index, UNASSIGNED if gone else mask))
    on = np.ones(len(candidates), dtype=np.bool_)
    on[[machine_indices[name] for name in plan.release if name in machine_indices]] = False
    commit = plan.commit if plan.commit and len(plan.commit) == len(problem.pricing.reservations) else None
    return settle(problem, candidates, *as_columns(replicas), keep_on=on, commit=commit)
