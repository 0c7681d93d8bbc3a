"""A region's whole CP-SAT model: from a layout to a hint, and from a solution to a layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from ortools.sat.python.cp_model import IntVar

from fleetplan.problem.devices import UNASSIGNED, to_devices, to_mask
from fleetplan.problem.layout import Layout, Replica, as_columns, name_machines, settle
from fleetplan.solve.cpsat.fallbacks import add_fallbacks
from fleetplan.solve.cpsat.objectives import Objectives
from fleetplan.solve.cpsat.occupancy import Amount
from fleetplan.solve.cpsat.placement import Placement
from fleetplan.solve.cpsat.region import Region
from fleetplan.solve.cpsat.sat import Values
from fleetplan_models.quantities import WHOLE_GPU

# CP-SAT's presolve has given wrong optima when one row's coefficients add up past this.
_SAFE_ROW = 2**31


class RegionModel:
    def __init__(self, region: Region, *, trusted: bool) -> None:
        self.region, self.problem = region, region.problem
        self.placement = Placement(region, trusted=trusted)
        self.model = self.placement.model
        self.objectives = Objectives(self.placement)
        for goal, most in self.problem.ceilings.items():
            self.objectives.hold(goal, most)
        survival = self.problem.survival
        self._fallbacks = add_fallbacks(self.placement, survival) if survival and not trusted else None

    @property
    def safe_to_presolve(self) -> bool:
        demand = self.problem.demand[self.region.workloads]
        rows = demand.sum(axis=0) // np.maximum(1, np.gcd.reduce(demand, axis=0))
        return max(self.objectives.heft, 2 * int(rows.max(initial=0))) < _SAFE_ROW

    def _decisions(self, layout: Layout) -> Iterator[tuple[IntVar, int]]:
        """Yield the model's main variables, each with its value in a layout."""
        region, placement, declared = self.region, self.placement, self.problem.declared
        machines = np.arange(len(layout.candidates))
        if not np.array_equal(layout.candidates, region.candidates[: len(machines)]):
            candidates = defaultdict(list)
            for machine in reversed(range(declared, len(region.candidates))):
                candidates[region.candidates[machine]].append(machine)
            machines[declared:] = [
                candidates[candidate].pop() if candidates[candidate] else -1
                for candidate in layout.candidates[declared:]
            ]
        counts: Counter[tuple[int, ...]] = Counter()
        for source, machine_indices, sign in (
            (layout, machines[layout.machine], 1),
            (region.fixed, region.fixed.machine, -1),
        ):
            inside = np.isin(machine_indices, region.machines)
            columns = (column[inside].tolist() for column in (source.workload, machine_indices, source.devices))
            for workload, machine, devices in zip(*columns, strict=True):
                for key in ((workload, machine), *((workload, machine, device) for device in to_devices(devices))):
                    counts[key] += sign
        on = set(machines[layout.on].tolist())
        found = [(amount, counts[key]) for key, amount in placement.placed.items()]
        found += [
            (use, counts[*key, device])
            for key, uses in placement.device_uses.items()
            for device, use in enumerate(uses)
        ]
        found += [(amount, int(machine in on)) for machine, amount in placement.on.items()]
        distinct = {
            amount.term.index: (amount.term, value) for amount, value in found if isinstance(amount.term, IntVar)
        }
        yield from distinct.values()

    def hint(self, layout: Layout) -> None:
        for variable, value in self._decisions(layout):
            self.model.add_hint(variable, value)

    def exclude(self, layout: Layout) -> None:
        differences = []
        for variable, value in self._decisions(layout):
            differences.append(self.model.new_bool_var(""))
            self.model.add(variable != value).only_enforce_if(differences[-1])
        self.model.add_bool_or(differences)

    def _replicas(
        self,
        value: Values,
        placed: Mapping[tuple[int, int], Amount],
        device_uses: Mapping[tuple[int, int], Sequence[Amount]],
        stays: Mapping[tuple[int, int], list[int]],
    ) -> Iterator[Replica]:
        for (workload, machine), amount in placed.items():
            count, need = value(amount.term), int(self.problem.gpu_need[workload])
            if (workload, machine) not in device_uses:
                yield from [(workload, machine, UNASSIGNED if need else 0)] * count
            elif count:
                masks = stays.get((workload, machine), [])
                left = Counter({device: value(use.term) for device, use in enumerate(device_uses[workload, machine])})
                left.subtract(device for mask in masks for device in to_devices(mask))
                devices, each = list(left.elements()), -(-need // WHOLE_GPU)
                masks = [*masks, *(to_mask(devices[first : first + each]) for first in range(0, len(devices), each))]
                yield from ((workload, machine, mask) for mask in masks)

    def layout(self, value: Values) -> Layout:
        placement, region, problem = self.placement, self.region, self.problem
        stays: dict[tuple[int, int], list[int]] = defaultdict(list)
        for (each, machine, mask), stay in placement.stays.items():
            if mask > 0:
                stays[each, machine] += [mask] * value(stay.term)
        new = as_columns([*self._replicas(value, placement.placed, placement.device_uses, stays)])
        old = (region.fixed.workload, region.fixed.machine, region.fixed.devices)
        workload, machines, devices = (np.concatenate(pair) for pair in zip(old, new, strict=True))
        on = region.fixed.on.copy()
        on[list(placement.on)] = [value(amount.term) for amount in placement.on.values()]
        chosen = self.objectives.commit
        commit = None if chosen is None else tuple(map(value, chosen))
        layout = settle(problem, region.candidates, workload, machines, devices, keep_on=on)
        # Of two equal bills, the one that commits to less is the safer.
        if commit and problem.pricing.cost(layout.candidates[layout.on], commit) < problem.pricing.cost(
            layout.candidates[layout.on]
        ):
            layout = replace(layout, commit=commit)
        if self._fallbacks is None:
            return layout
        renumbered = (np.cumsum(on | (np.arange(len(on)) < problem.declared)) - 1).tolist()
        names, _ = name_machines(problem, layout.candidates.tolist())
        over, fallbacks = problem.survival.over if problem.survival else "", {}
        for lost, arrivals, device_uses in self._fallbacks:
            if (first := next((machine for machine in lost if on[machine]), None)) is not None:
                domain = (
                    names[renumbered[first]]
                    if over == "machine"
                    else problem.candidates[region.candidates[first]].domain(over)
                )
                replicas = self._replicas(value, arrivals, device_uses, {})
                fallbacks[str(domain)] = [(each, renumbered[machine], mask) for each, machine, mask in replicas]
        return replace(layout, fallbacks=fallbacks)
