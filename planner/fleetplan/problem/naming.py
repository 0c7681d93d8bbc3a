"""Between layouts, which hold numbers, and plans, which hold names."""

from collections.abc import Iterator, Mapping
from itertools import chain, count, repeat

import numpy as np
from numpy.typing import NDArray

from fleetplan.problem.counts import split_by
from fleetplan.problem.devices import UNASSIGNED, to_devices, to_mask
from fleetplan.problem.layout import Layout, Replica, as_columns, follows_machines, name_machines, settle
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.renumbering import candidate_identity
from fleetplan_models.plan import Plan

Placement = dict[str, tuple[str, ...]]
DeviceLists = dict[str, tuple[tuple[int, ...], ...]]


def _name_replicas(
    problem: Problem, names: NDArray[np.object_], workload: Ints, machines: Ints, devices: Ints
) -> tuple[Placement, DeviceLists]:
    placement: Placement = {}
    device_lists: DeviceLists = {}
    for each, rows in split_by(workload, np.arange(len(workload))):
        name, in_order = problem.workloads[each].name, rows[np.lexsort((devices[rows], machines[rows]))]
        placement[name] = tuple(names[machines[in_order]].tolist())
        if masks := devices[in_order[devices[in_order] != 0]].tolist():
            device_lists[name] = tuple(map(to_devices, masks))
    return placement, device_lists


def _chosen_spend(problem: Problem, layout: Layout) -> tuple[int | float, ...] | None:
    pricing = problem.pricing
    if not pricing.ranged_spends:
        return None
    bill = pricing.bill(pricing.counts(layout.candidates[layout.on]), layout.commit)
    return tuple(int(amount) if amount.denominator == 1 else float(amount) for amount in bill.spend)


def end_state(problem: Problem, layout: Layout) -> Plan:
    """Return a plan that holds a layout's end state and nothing more."""
    names, purchases = name_machines(problem, layout.candidates.tolist())
    by_number = np.array(names, dtype=object)
    placement, devices = _name_replicas(problem, by_number, layout.workload, layout.machine, layout.devices)
    fallbacks = {
        lost: _name_replicas(problem, by_number, *as_columns(replicas))
        for lost, replicas in (layout.fallbacks or {}).items()
    }
    return Plan.model_construct(
        placement={workload.name: placement.get(workload.name, ()) for workload in problem.workloads},
        gpu_devices=devices,
        buy=purchases,
        release=tuple(names[machine] for machine in np.flatnonzero(~layout.on)),
        commit=layout.commit or None,
        commit_spend=_chosen_spend(problem, layout),
        fallbacks=None if layout.fallbacks is None else {lost: found for lost, (found, _) in fallbacks.items()},
        fallback_devices={lost: found for lost, (_, found) in fallbacks.items() if found} or None,
    )


def _purchases(problem: Problem, plan: Plan) -> dict[str, int]:
    """Return the offer behind each machine that a plan buys, where this problem has it."""
    offers = {
        candidate_identity(offer): candidate for candidate, offer in enumerate(problem.fleet.offers, problem.declared)
    }
    wanted = {order.name: (order.instance_type, order.zone, order.market, order.pool) for order in plan.buy}
    return {name: offers[identity] for name, identity in wanted.items() if identity in offers}


def _replicas(problem: Problem, plan: Plan, numbers: Mapping[str, int], candidates: Ints) -> Iterator[Replica]:
    implied = follows_machines(problem)
    for name, machines in plan.placement.items():
        if (workload := problem.fleet.workload_index.get(name)) is None or implied[workload]:
            continue
        masks = chain(map(to_mask, plan.gpu_devices.get(name, ())), repeat(UNASSIGNED))
        for machine, mask in zip(map(numbers.get, machines), masks, strict=False):
            if machine is not None:
                # The machine may have fewer devices than when the plan was made.
                is_gone = mask >> int(problem.gpu_count[candidates[machine]]) > 0
                yield workload, machine, UNASSIGNED if is_gone else mask


def layout_of(problem: Problem, plan: Plan) -> Layout:
    """Return a plan's end state, without its fallbacks, leaving out whatever this problem does not have."""
    bought = _purchases(problem, plan)
    numbers = {**problem.fleet.machine_index, **dict(zip(bought, count(problem.declared)))}
    candidates = np.array([*range(problem.declared), *bought.values()], dtype=np.int64)
    replicas = list(_replicas(problem, plan, numbers, candidates))
    on = np.ones(len(candidates), dtype=np.bool_)
    on[[numbers[name] for name in plan.release if name in numbers]] = False
    commit = plan.commit if plan.commit and len(plan.commit) == len(problem.pricing.reservations) else None
    return settle(problem, candidates, *as_columns(replicas), keep_on=on, commit=commit)
