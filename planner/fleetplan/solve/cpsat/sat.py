"""One call of CP-SAT under the clock."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from ortools.sat.python import cp_model

from fleetplan.problem.cost_model import Term
from fleetplan.solve.clock import Clock

# Seconds of one core for each unit of CP-SAT's deterministic time.
_SECONDS_PER_UNIT = 2.0
Values = Callable[[Term], int]


class Answer(NamedTuple):
    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    # No solution has a lower objective; None if the solver proved nothing.
    bound: int | None
    # Reads the best solution, if there is one.
    value: Values


class _Listener(cp_model.CpSolverSolutionCallback):
    def __init__(self, on_solution: Callable[[Values], bool]) -> None:
        super().__init__()
        self._on_solution = on_solution

    def on_solution_callback(self) -> None:
        if self._on_solution(self.value):
            self.stop_search()


def solve(
    model: cp_model.CpModel,
    clock: Clock,
    *,
    seed: int = 0,
    workers: int = 1,
    presolve: bool = True,
    on_solution: Callable[[Values], bool] | None = None,
) -> Answer:
    """Minimise until proved or out of time. `on_solution` sees each better solution, and returns True to stop."""
    solver = cp_model.CpSolver()
    if not clock.left:
        return Answer("unknown", None, solver.value)
    parameters = solver.parameters
    # Left on, CP-SAT's handler makes the next Ctrl-C kill the process, and a notebook's kernel with it.
    parameters.catch_sigint_signal = False
    parameters.random_seed = seed % 2**31
    parameters.cp_model_presolve = presolve
    parameters.num_workers = 1 if clock.repeatable else workers
    parameters.linearization_level = 2
    if clock.repeatable:
        parameters.max_deterministic_time = clock.left / _SECONDS_PER_UNIT
    else:
        parameters.max_time_in_seconds = clock.left
    with clock.halting(solver.stop_search):
        status = solver.solve(model, _Listener(on_solution) if on_solution else None)
    clock.charge(_SECONDS_PER_UNIT * solver.deterministic_time + 2e-3 + 3e-5 * len(model.proto.variables))
    if status == cp_model.MODEL_INVALID:
        raise RuntimeError(f"CP-SAT refused the model: {model.validate()}")
    if status == cp_model.INFEASIBLE:
        return Answer("infeasible", None, solver.value)
    if status == cp_model.UNKNOWN:
        return Answer("unknown", None, solver.value)
    bound = math.ceil(solver.best_objective_bound - 1e-6)
    return Answer("optimal" if status == cp_model.OPTIMAL else "feasible", bound, solver.value)
