"""From a layout to values of a region's variables, and from a solution back to a layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fleetplan.problem.devices import UNASSIGNED, to_devices, to_mask
from fleetplan.problem.goals.models import Amount
from fleetplan.problem.layout import Layout, Replica, as_columns, name_machines, settle
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.solve.cpsat.fallbacks import Fallback
from fleetplan.solve.cpsat.packing import devices_for
from fleetplan.solve.cpsat.region import Region
from fleetplan.solve.cpsat.sat import Values
from fleetplan.solve.cpsat.tallies import Placed
from fleetplan.solve.cpsat.variables import Variables

_NOT_IN_REGION = -1


def _machines_in_region(region: Region, layout: Layout) -> Ints:
    """Return the region's number for each machine of a layout. Bought ones are matched in order, by their offer."""
    machines = np.arange(len(layout.candidates))
    if np.array_equal(layout.candidates, region.candidates[: len(machines)]):
        return machines
    copies = {offer: iter(found) for offer, found in region.machines_of_offer.items()}
    for machine in range(region.problem.declared, len(machines)):
        unmatched = copies.get(int(layout.candidates[machine]), iter(()))
        machines[machine] = next(unmatched, _NOT_IN_REGION)
    return machines


def _count_inside(region: Region, layout: Layout, machine_of_replica: Ints) -> Counter[tuple[int, ...]]:
    """Count the replicas on a region's machines by workload and machine, and also by those and each device."""
    inside = np.isin(machine_of_replica, region.machines)
    columns = (column[inside].tolist() for column in (layout.workload, machine_of_replica, layout.devices))
    counts: Counter[tuple[int, ...]] = Counter()
    for workload, machine, devices in zip(*columns, strict=True):
        counts[workload, machine] += 1
        counts.update((workload, machine, device) for device in to_devices(devices))
    return counts


def decisions(variables: Variables, layout: Layout) -> list[tuple[IntVar, int]]:
    """Return the variables from which all others follow, each with its value in a layout."""
    region = variables.region
    machines = _machines_in_region(region, layout)
    counts = _count_inside(region, layout, machines[layout.machine])
    counts.subtract(_count_inside(region, region.fixed, region.fixed.machine))
    on = set(machines[layout.on].tolist())

    values = [(replicas, counts[pair]) for pair, replicas in variables.placed.items()]
    for pair, uses in variables.device_uses.items():
        values += [(use, counts[*pair, device]) for device, use in enumerate(uses)]
    values += [(is_on, int(machine in on)) for machine, is_on in variables.on.items()]
    # One variable may stand for several amounts, and CP-SAT refuses a hint that names it twice.
    distinct = {amount.term.index: (amount.term, value) for amount, value in values if isinstance(amount.term, IntVar)}
    return list(distinct.values())


def _device_masks(need: int, replicas_by_device: Sequence[int], staying: Sequence[int]) -> list[int]:
    """Return each replica's devices: those of the ones that stay, and then what is left, dealt out in order."""
    left = Counter(dict(enumerate(replicas_by_device)))
    left.subtract(device for mask in staying for device in to_devices(mask))
    devices, each = list(left.elements()), devices_for(need)
    return [*staying, *(to_mask(devices[first : first + each]) for first in range(0, len(devices), each))]


def _replicas(
    problem: Problem,
    value: Values,
    placed: Placed,
    device_uses: Mapping[tuple[int, int], Sequence[Amount]],
    staying: Mapping[tuple[int, int], Sequence[int]],
) -> Iterator[Replica]:
    for pair, replicas in placed.items():
        workload, machine = pair
        count, need = value(replicas.term), int(problem.gpu_need[workload])
        if count and pair in device_uses:
            masks = _device_masks(need, [value(use.term) for use in device_uses[pair]], staying.get(pair, ()))
        else:
            masks = [UNASSIGNED if need else 0] * count
        yield from ((workload, machine, mask) for mask in masks)


def _staying_masks(variables: Variables, value: Values) -> dict[tuple[int, int], list[int]]:
    masks: dict[tuple[int, int], list[int]] = defaultdict(list)
    for (workload, machine, devices), stay in variables.stays.items():
        if devices > 0:
            masks[workload, machine] += [devices] * value(stay.term)
    return masks


def _with_commit(problem: Problem, layout: Layout, commit: tuple[int, ...]) -> Layout:
    """Take the solver's reservations only if they are cheaper. At an equal bill, committing to less is safer."""
    on = layout.candidates[layout.on]
    cheaper = problem.pricing.cost(on, commit) < problem.pricing.cost(on, layout.commit)
    return replace(layout, commit=commit) if cheaper else layout


def _read_fallbacks(
    region: Region, layout: Layout, on: Bools, fallbacks: Sequence[Fallback], value: Values
) -> dict[str, list[Replica]]:
    problem = region.problem
    # The layout has dropped the machines that were not bought.
    is_kept = on | (np.arange(len(on)) < problem.declared)
    in_layout = (np.cumsum(is_kept) - 1).tolist()
    names, _ = name_machines(problem, layout.candidates.tolist())
    found = {}
    for fallback in fallbacks:
        lost = next((machine for machine in fallback.lost if on[machine]), None)
        if lost is None:
            continue
        key, domain = fallback.loss
        name = problem.fleet.spec.policy.loss_name(key, names[in_layout[lost]] if key == "machine" else domain)
        replicas = _replicas(problem, value, fallback.arrivals, fallback.device_uses, {})
        found[name] = [(workload, in_layout[machine], devices) for workload, machine, devices in replicas]
    return found


def read_layout(variables: Variables, fallbacks: Sequence[Fallback] | None, value: Values) -> Layout:
    """Return the whole layout that a solution stands for.

    Args:
        variables: The model's variables.
        fallbacks: Those of each loss, or None if `survive` was not modelled.
        value: Reads the solution.
    """
    problem, fixed = variables.problem, variables.fixed
    replicas = _replicas(problem, value, variables.placed, variables.device_uses, _staying_masks(variables, value))
    columns = zip((fixed.workload, fixed.machine, fixed.devices), as_columns(list(replicas)), strict=True)
    workload, machines, devices = map(np.concatenate, columns)
    on = fixed.on.copy()
    on[list(variables.on)] = [value(is_on.term) for is_on in variables.on.values()]

    layout = settle(problem, fixed.candidates, workload, machines, devices, keep_on=on)
    if variables.commit:
        layout = _with_commit(problem, layout, tuple(map(value, variables.commit)))
    if fallbacks is None:
        return layout
    return replace(layout, fallbacks=_read_fallbacks(variables.region, layout, on, fallbacks, value))
