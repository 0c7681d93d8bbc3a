"""How much of its machines' CPU, memory and GPUs a layout uses."""

from collections.abc import Iterable, Mapping

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import Floats
from fleetplan.problem.problem import Problem
from fleetplan_models.cost import UNNAMED, Stranded, Use
from fleetplan_models.quantities import WHOLE_GPU

RESOURCES = ("cpu", "memory", "gpu")
_SHARE_PLACES = 6


def _ratio(part: Floats, whole: Floats, otherwise: float = 0) -> Floats:
    result: Floats = np.divide(part, whole, out=np.full(part.shape, float(otherwise)), where=whole > 0)
    return result


def _table(amounts: Iterable[Mapping[str, int]]) -> Floats:
    rows = [[row.get(resource, 0) for resource in RESOURCES] for row in amounts]
    return np.array(rows, dtype=np.float64).reshape(-1, len(RESOURCES))


class Usage:
    """Arrays with one column for each of RESOURCES. A machine that states no size has none of them."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self._problem = problem
        self._layout = layout
        machines = [problem.candidates[candidate] for candidate in layout.candidates.tolist()]
        self._zones = [machine.zone or UNNAMED for machine in machines]
        self._size = _table(machine.allocatable or {} for machine in machines)
        self._size[:, RESOURCES.index("gpu")] = [machine.gpu_count * WHOLE_GPU for machine in machines]
        used = _table(machine.committed for machine in machines)
        demand = _table(workload.requests for workload in problem.workloads)
        self._size[~layout.on] = 0
        self._demand = demand[layout.workload]
        for column in range(len(RESOURCES)):
            used[:, column] += np.bincount(layout.machine, self._demand[:, column], len(machines))
        self._used = np.where(self._size > 0, used, 0)

    def by_zone(self) -> dict[str, Use]:
        """Return each zone's machines and replicas, and the share of each resource that is in use there."""
        layout = self._layout
        zones, zone_of = number_values(self._zones)
        machines = np.bincount(zone_of[layout.on], minlength=len(zones))
        replicas = np.bincount(zone_of[layout.machine[~self._problem.is_daemon[layout.workload]]], minlength=len(zones))
        size, used = np.zeros((2, len(zones), len(RESOURCES)))
        np.add.at(size, zone_of, self._size)
        np.add.at(used, zone_of, self._used)
        shares = _ratio(used, size).round(_SHARE_PLACES)
        return {
            str(name): Use(
                machines=int(machines[zone]),
                replicas=int(replicas[zone]),
                shares={
                    each: float(shares[zone, column]) for column, each in enumerate(RESOURCES) if size[zone, column]
                },
            )
            for name, zone in zones.items()
        }

    def stranded(self) -> tuple[Stranded, ...]:
        """Return what would be left of each resource if every machine's load grew until its scarcest ran out.

        Growth is in equal shares of each resource, so an empty machine strands nothing.
        """
        free = _ratio(np.maximum(self._size - self._used, 0), self._size, otherwise=1)
        amounts = ((free - free.min(axis=1, keepdims=True)) * self._size).sum(axis=0).round()
        shares = _ratio(amounts, self._size.sum(axis=0)).round(_SHARE_PLACES)
        asked = self._demand.sum(axis=0)
        found = [
            Stranded(resource=resource, amount=int(amounts[column]), share=float(shares[column]))
            for column, resource in enumerate(RESOURCES)
            if amounts[column] and asked[column]
        ]
        return tuple(sorted(found, key=lambda each: -each.share))
