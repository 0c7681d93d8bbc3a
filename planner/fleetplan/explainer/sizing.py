"""Remedies of size: more machines, a smaller request, a higher ceiling."""

import math
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import count

import numpy as np

from fleetplan.explainer.amend import as_written
from fleetplan.explainer.conflict import Conflict, is_large
from fleetplan.explainer.relaxations import Change, Relaxation, knob
from fleetplan.problem.primitives import Ceiling, Devices, Ints, Resource
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.bounds.infeasibility.capacity import FleetCapacity
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.quantities import WHOLE_GPU, resource_of, show_amount
from fleetplan_models.words import counted

_MOST_MODELS = 5
_PACKING_SLACK = 1.1
_WHOLE_KEYS = {"cpu": "cpu_millis", "memory": "memory_mb", "disk": "disk_mb"}


def _copies_of(problem: Problem, candidates: Sequence[int], number: int) -> Remedy:
    """Add this many machines like each of these."""
    entries = {entry.name: entry for entry in problem.fleet.spec.machines}
    taken, parts, amendments = {*entries, *problem.fleet.machine_index}, [], []
    for machine in (problem.candidates[candidate] for candidate in candidates):
        names = (f"extra{n if n > 1 else ''}" for n in count(1))
        name = next(name for name in names if not any(each == name or each.startswith(f"{name}-") for each in taken))
        taken.add(name)
        fields = as_written(entries[str(machine.entry)]) | {"count": number}
        del fields["name"]
        amendments.append(Amendment(section="machines", name=name, fields=fields))
        sizes = [show_amount(*size) for size in (machine.allocatable or {}).items() if size[0] in ("cpu", "memory")]
        details = ", ".join(filter(None, (machine.instance_type, *sizes, machine.zone)))
        parts.append(f"{counted(number, 'machine')} like {machine.name}" + (f" ({details})" if details else ""))
    price = number * sum((problem.candidates[candidate].price or Fraction(0) for candidate in candidates), Fraction(0))
    message = f"add {' and '.join(parts)}" + (f", at {float(price):g} an hour" if price else "")
    return Remedy(kind="add_machine", message=message, amendments=tuple(amendments))


def machine_knobs(problem: Problem, conflict: Conflict, present: Sequence[int], unplaced: Ints) -> Iterator[Relaxation]:
    """Yield more of the machines that suit the conflict best, or of one in each zone, with room for `unplaced`."""
    supply, shortage, declared = FleetCapacity(problem), conflict.shortage, problem.declared
    wanting = [each for each in present if problem.low[each]]
    largest = sorted(wanting, key=lambda each: -supply.demand[each].sum())[:100]
    suits = np.zeros(declared, dtype=np.int64)
    for each in largest:
        fits = (problem.access[problem.profile[each]] == OPEN) & (supply.room >= supply.demand[each]).all(axis=1)
        suits += fits[:declared]
    size, missing = np.ones(declared), 0
    if shortage and shortage.candidates is not None and shortage.resource:
        suits *= shortage.candidates[:declared]
        column = supply.names.index(shortage.resource)
        size = supply.room[:declared, column].clip(1).astype(np.float64)
        missing = max(shortage.missing, int(_PACKING_SLACK * float(unplaced @ supply.demand[:, column])))
    models: dict[Hashable, int] = {}
    zones: dict[str | None, int] = {}
    for candidate in np.lexsort((-size, problem.pricing.list_price[:declared] / size, -suits)).tolist():
        if suits[candidate]:
            machine = problem.candidates[candidate]
            models.setdefault(
                (machine.zone, supply.room[candidate].tobytes(), problem.access[:, candidate].tobytes()), candidate
            )
            zones.setdefault(machine.zone, candidate)
    choices = [[candidate] for candidate in dict.fromkeys([*zones.values(), *models.values()])]
    choices = choices[: 1 if is_large(problem) else _MOST_MODELS]
    most = min(2 * int(problem.low[wanting].sum()), 2 * declared + 100)
    for candidates in [*choices, *([list(zones.values())] if 1 < len(zones) <= _MOST_MODELS else [])]:
        first = max(1, math.ceil(missing / size[candidates].sum()))
        last = max(most, min(int(problem.low.sum()), 8 * first))
        yield Relaxation("add_machine", partial(_copies_of, problem, candidates), last, min(first, last))


def request_knob(problem: Problem, rule: Resource | Devices, present: Sequence[int]) -> Relaxation:
    """Lower the request of the workload that asks for most."""
    name, demand = (rule.name, rule.demand) if isinstance(rule, Resource) else ("gpu", rule.need)
    largest = max(present, key=lambda each: demand[each])
    spec, amount, key = problem.workloads[largest].spec, int(demand[largest]), _WHOLE_KEYS.get(name, name)
    # Requests come down in round amounts, and several devices one at a time.
    stride = {"cpu": 50, "memory": 64, "disk": 64, "gpu": WHOLE_GPU if amount > WHOLE_GPU else 50}.get(name, 1)
    steps = (amount - 1) // stride

    def change(step: int) -> Change:
        new = (steps - step + 1) * stride
        requests = {other: value for other, value in spec.requests.items() if resource_of(other) != name}
        fields = {"requests": requests | {key: new / WHOLE_GPU if name == "gpu" else new}}
        if getattr(spec.required, key, None) is not None:
            fields["required"] = {other: value for other, value in as_written(spec.required).items() if other != key}
        return f"lower the request of {spec.name} from {show_amount(name, amount)} to {show_amount(name, new)}", fields

    return knob("lower_request", "workloads", spec.name, change, steps)


def ceiling_knob(problem: Problem, rule: Ceiling, clock: Clock, seed: int) -> Relaxation:
    """Raise a ceiling to the least that a solve without it finds, or lift it if that finds nothing."""
    others = [each for each in problem.primitives if each is not rule]
    patience = clock.part(min(clock.left / 3, 3.0) if is_large(problem) else clock.left / 3)
    found = search(Problem(problem.fleet, others, [rule.goal]), patience, seed=seed).solution
    key, what = ("budget", "the budget") if rule.goal == "cost" else ("max_moves", "max_moves")
    if found is None:
        return knob(key, "policy", None, (f"lift {what}", {key: None}))
    least = found.goals[rule.goal]
    value = int(least) if least.denominator == 1 else math.ceil(least * 10**6) / 10**6
    message = f"raise {what} from {float(rule.most):.10g} to {value:.10g}" + " an hour" * (rule.goal == "cost")
    return knob(key, "policy", None, (message, {key: value}))._replace(start=(found.layout,))
