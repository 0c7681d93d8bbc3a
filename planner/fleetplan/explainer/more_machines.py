"""The relaxation that adds machines like some that the fleet has."""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, count

import numpy as np

from fleetplan.explainer.amend import as_written
from fleetplan.explainer.conflict import Conflict
from fleetplan.explainer.feasibility import is_large
from fleetplan.explainer.fleet_relaxations import MOST_MACHINES_PER_REPLICA
from fleetplan.explainer.relaxations import Relaxation
from fleetplan.problem.placement.net_room import NetSizes, net_sizes
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.quantities import show_amount
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import counted

_MOST_MODELS = 5
_MOST_WORKLOADS_SUITED = 100
# Replicas never fill a machine to the brim.
_PACKING_SLACK = 1.1
# How far the count may go: to about treble the fleet, or to this multiple of the first estimate.
_MOST_PER_MACHINE = 2
_MOST_BESIDES = 100
_MOST_PER_ESTIMATE = 8


def _free_name(taken: Collection[str]) -> str:
    """Return a name under which no machine, nor any numbered one, is declared."""
    names = chain(["extra"], (f"extra{number}" for number in count(2)))
    return next(name for name in names if not any(each == name or each.startswith(f"{name}-") for each in taken))


def _described(machine: ResolvedMachine) -> str:
    allocatable = (machine.allocatable or {}).items()
    sizes = [show_amount(resource, amount) for resource, amount in allocatable if resource in ("cpu", "memory")]
    details = ", ".join(filter(None, (machine.instance_type, *sizes, machine.zone)))
    return f"{machine.name} ({details})" if details else machine.name


def _copies_of(problem: Problem, models: Sequence[int], number: int) -> Remedy:
    """Add this many machines like each of these."""
    entries = {entry.name: entry for entry in problem.fleet.spec.machines}
    machines = [problem.candidates[model] for model in models]
    taken = {*entries, *problem.fleet.machine_index}
    amendments = []
    for machine in machines:
        name = _free_name(taken)
        taken.add(name)
        fields = as_written(entries[str(machine.entry)]) | {"count": number}
        del fields["name"]
        amendments.append(Amendment(section="machines", name=name, fields=fields))
    parts = (f"{counted(number, 'machine')} like {_described(machine)}" for machine in machines)
    message = f"add {' and '.join(parts)}"
    if price := number * sum(machine.price or Fraction(0) for machine in machines):
        message += f", at {float(price):g} an hour"
    return Remedy(kind="add_machine", message=message, amendments=tuple(amendments))


def _workloads_suited(problem: Problem, sizes: NetSizes, workloads: Sequence[int]) -> Ints:
    """Count, for each declared machine, the largest of these workloads that could start on it, were it empty."""
    largest = sorted(workloads, key=lambda workload: -sizes.demand[workload].sum())[:_MOST_WORKLOADS_SUITED]
    suited = np.zeros(len(problem.candidates), dtype=np.int64)
    for workload in largest:
        is_open = problem.access[problem.profile[workload]] == OPEN
        suited[is_open & (sizes.room >= sizes.demand[workload]).all(axis=1)] += 1
    return suited[: problem.declared]


def _choices(problem: Problem, sizes: NetSizes, suited: Ints, size: Floats) -> list[list[int]]:
    """Return the sets of machines worth copying: the best of each zone or shape alone, then one from every zone."""
    price_for_size = problem.pricing.list_price[: problem.declared] / size
    best_first = np.lexsort((-size, price_for_size, -suited))
    by_shape: dict[Hashable, int] = {}
    by_zone: dict[str | None, int] = {}
    for machine in best_first[suited[best_first] > 0].tolist():
        zone = problem.candidates[machine].zone
        by_shape.setdefault((zone, sizes.room[machine].tobytes(), problem.access[:, machine].tobytes()), machine)
        by_zone.setdefault(zone, machine)
    models = list(dict.fromkeys([*by_zone.values(), *by_shape.values()]))
    choices = [[model] for model in models[: 1 if is_large(problem) else _MOST_MODELS]]
    if 1 < len(by_zone) <= _MOST_MODELS:
        choices.append(list(by_zone.values()))
    return choices


def more_machines(problem: Problem, conflict: Conflict, present: Sequence[int], unplaced: Ints) -> Iterator[Relaxation]:
    """Yield more of the machines that suit a conflict best. A step is one more copy of each.

    Args:
        problem: The infeasible problem.
        conflict: Its conflict.
        present: The workloads of that conflict.
        unplaced: By workload, replicas that the first step should have room for.
    """
    sizes, shortage, declared = net_sizes(problem), conflict.shortage, problem.declared
    wanting = [workload for workload in present if problem.low[workload]]
    suited = _workloads_suited(problem, sizes, wanting)
    size, missing = np.ones(declared), 0
    if shortage and shortage.candidates is not None and shortage.resource:
        suited[~shortage.candidates[:declared]] = 0
        column = sizes.names.index(shortage.resource)
        size = sizes.room[:declared, column].clip(1).astype(np.float64)
        missing = max(shortage.missing, int(_PACKING_SLACK * float(unplaced @ sizes.demand[:, column])))
    most = min(
        MOST_MACHINES_PER_REPLICA * int(problem.low[wanting].sum()), _MOST_PER_MACHINE * declared + _MOST_BESIDES
    )
    for models in _choices(problem, sizes, suited, size):
        estimate = max(1, math.ceil(missing / size[models].sum()))
        last = max(most, min(int(problem.low.sum()), _MOST_PER_ESTIMATE * estimate))
        yield Relaxation("add_machine", partial(_copies_of, problem, models), last, first=min(estimate, last))
