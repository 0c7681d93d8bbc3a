"""Solve the flat model goal by goal, on every core, from the better greedy answer."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from ortools.sat.python import cp_model

from benchmarks.peers.base import Answer, Skipped
from benchmarks.peers.flat_model import SCALE, FlatModel, shapes_of
from benchmarks.peers.greedy import greedy_start
from benchmarks.peers.statement import Statement, require_only
from fleetplan.problem.devices import to_devices, to_mask
from fleetplan.problem.goals.values import direction
from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.problem import Problem
from fleetplan_models.quantities import WHOLE_GPU

MOST_COUNTS = 1_000_000
_FIRST_GOAL_SHARE = 0.75
_LIGHT_PRESOLVE_ABOVE = 50_000
_STATED = (
    *("purchases", "`budget` or `max_moves`", "shares of a GPU", "spot shares", "`colocate_with`", "optional replicas"),
    *("`min_domains`", "`max_per_domain`", "a spread over several workloads"),
)


def _hint_counts(flat: FlatModel, replicas: Sequence[Replica]) -> None:
    counts = Counter((shape, machine) for shape, machine, _ in replicas)
    for machine, variables in enumerate(flat.counts_on):
        for shape, count in variables.items():
            flat.model.add_hint(count, counts[shape, machine])


def _hint_devices(flat: FlatModel, replicas: Sequence[Replica]) -> None:
    shares = Counter((shape, machine, device) for shape, machine, mask in replicas for device in to_devices(mask))
    whole = {(machine, device) for shape, machine, device in shares if flat.problem.gpu_need[shape] >= WHOLE_GPU}
    for machine, flags in flat.whole.items():
        for device, taken in enumerate(flags):
            flat.model.add_hint(taken, (machine, device) in whole)
    for (shape, machine), variables in flat.shares.items():
        for device, count in enumerate(variables):
            flat.model.add_hint(count, shares[shape, machine, device])


def _hint(flat: FlatModel, start: Layout) -> None:
    """Hint a layout, with each replica counted under the first workload of its shape."""
    shape_of = {member: first for first, members in flat.shapes.items() for member in members}
    replicas = [
        (shape_of[workload], machine, mask) for workload, machine, mask in start.replicas() if workload in shape_of
    ]
    _hint_counts(flat, replicas)
    _hint_devices(flat, replicas)


def _hint_all(model: cp_model.CpModel, values: Sequence[int]) -> None:
    model.clear_hints()  # type: ignore[no-untyped-call]
    model.proto.solution_hint.vars.extend(range(len(values)))
    model.proto.solution_hint.values.extend(values)


def _replicas(flat: FlatModel, values: Sequence[int]) -> Iterator[Replica]:
    problem = flat.problem
    whole = defaultdict(list)
    for machine, flags in flat.whole.items():
        whole[machine] = [device for device, flag in enumerate(flags) if values[flag.index]]
    for first, members in flat.shapes.items():
        # Every member gets its minimum before any gets more.
        owners = iter(np.repeat(members * 2, [*problem.low[members], *(problem.high - problem.low)[members]]).tolist())
        for machine, count in flat.counts[first].items():
            on_device = enumerate(flat.shares.get((first, machine), ()))
            shared = [device for device, shares in on_device for _ in range(values[shares.index])]
            for _ in range(values[count.index]):
                own = [whole[machine].pop() for _ in range(problem.gpu_need[first] // WHOLE_GPU)]
                yield next(owners), machine, to_mask([shared.pop()] if shared else own)


class _Recorder(cp_model.CpSolverSolutionCallback):
    """Keeps the time and value of each solution, for the progress plot."""

    def __init__(self, answer: Answer, sign: int) -> None:
        super().__init__()
        self._answer, self._sign = answer, sign

    def on_solution_callback(self) -> None:
        self._answer.progress.append((self._answer.now, self._sign * self.objective_value / SCALE))


def _solver(model: cp_model.CpModel, seconds: float, seed: int) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = max(0, seconds)
    solver.parameters.random_seed = seed
    # With fewer than eight it leaves out most of its strategies, whatever the cores.
    solver.parameters.num_workers = max(8, os.cpu_count() or 1)
    if len(model.proto.variables) > _LIGHT_PRESOLVE_ABOVE:
        # A full presolve would take most of the time there is.
        solver.parameters.max_presolve_iterations = 1
        solver.parameters.cp_model_probing_level = solver.parameters.symmetry_level = 0
    return solver


def solve(problem: Problem, seconds: float, seed: int) -> Answer:
    """Optimise the goals in rank order, holding each at its value while the next is solved.

    Args:
        problem: The compiled fleet.
        seconds: The time for all goals together.
        seed: CP-SAT's random seed.

    Raises:
        Skipped: The fleet has a rule that the flat model lacks, or is too large for it.
    """
    require_only(problem, *_STATED)
    shapes = shapes_of(Statement(problem, np.arange(problem.declared)))
    if (size := len(shapes) * problem.declared) > MOST_COUNTS:
        raise Skipped(f"its model would have {size:,} counts, and the limit is {MOST_COUNTS:,}")
    start = greedy_start(problem)
    stated = Statement(problem, start.candidates)
    flat = FlatModel(stated, shapes_of(stated))
    _hint(flat, start)
    # A hint helps only if it covers every variable, so let the solver work out the rest.
    completer = _solver(flat.model, seconds, seed)
    completer.parameters.fix_variables_to_their_hinted_value = True
    if completer.solve(flat.model) == cp_model.OPTIMAL:
        _hint_all(flat.model, list(completer.response_proto.solution))

    answer = Answer(problem)
    answer.offer(start)
    for rank, goal in enumerate(stated.goals):
        flat.model.minimize(objective := flat.objective(goal))
        share = 1 if goal == stated.goals[-1] else _FIRST_GOAL_SHARE
        solver = _solver(flat.model, share * (seconds - answer.now), seed)
        status = solver.solve(flat.model, None if rank else _Recorder(answer, direction(goal)))
        answer.seconds = answer.now
        if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
            break
        values = list(solver.response_proto.solution)
        answer.offer(stated.layout(list(_replicas(flat, values))))
        # Among some of the machines on offer, its bound says nothing of the rest.
        if not rank and not problem.fleet.offers:
            answer.bound = direction(goal) * solver.best_objective_bound / SCALE
        flat.model.add(objective <= round(solver.objective_value))
        _hint_all(flat.model, values)
    if answer.layout is start:
        answer.note = "no gain on its greedy start"
    return answer
