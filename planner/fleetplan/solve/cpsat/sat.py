"""One call of CP-SAT under the clock."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from ortools.sat.python import cp_model

from fleetplan.problem.cost_model import Term
from fleetplan.solve.clock import Clock
from fleetplan.solve.cores import cpsat_workers

# CP-SAT's seed is a 32-bit integer.
SEEDS = 2**31
# Seconds of one core for each unit of CP-SAT's deterministic time, and the counted work of loading a model.
_SECONDS_PER_UNIT = 2.0
_LOAD_SECONDS, _LOAD_SECONDS_PER_VARIABLE = 2e-3, 3e-5
# CP-SAT gives its bound as a float.
_BOUND_ERROR = 1e-6
# Every constraint goes into the linear relaxation, which packing bounds depend on.
_FULL_LINEARIZATION = 2

# Reads a term's value in a solution.
Values = Callable[[Term], int]


class Answer(NamedTuple):
    """How a call ended.

    Attributes:
        status: What is known.
        bound: No solution has a lower objective. It is None if the solver proved nothing.
        value: Reads the best solution, if there is one.
    """

    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    bound: int | None
    value: Values


class _Listener(cp_model.CpSolverSolutionCallback):
    """Passes on each solution. An error is kept for the caller, since it cannot cross the solver's own threads."""

    def __init__(self, on_solution: Callable[[Values], bool]) -> None:
        super().__init__()
        self._on_solution = on_solution
        self.error: Exception | None = None

    def on_solution_callback(self) -> None:
        try:
            done = self._on_solution(self.value)
        except Exception as error:
            self.error, done = error, True
        if done:
            self.stop_search()


def _new_solver(clock: Clock, *, seed: int, workers: int, presolve: bool) -> cp_model.CpSolver:
    solver = cp_model.CpSolver()
    parameters = solver.parameters
    # Left on, CP-SAT's handler makes the next Ctrl-C kill the process, and a notebook's kernel with it.
    parameters.catch_sigint_signal = False
    parameters.random_seed = seed % SEEDS
    parameters.cp_model_presolve = presolve
    parameters.linearization_level = _FULL_LINEARIZATION
    if clock.repeatable:
        parameters.num_workers = 1
        parameters.max_deterministic_time = clock.left / _SECONDS_PER_UNIT
    else:
        parameters.num_workers = cpsat_workers(workers)
        parameters.max_time_in_seconds = clock.left
    return solver


def solve(
    model: cp_model.CpModel,
    clock: Clock,
    *,
    seed: int = 0,
    workers: int = 1,
    presolve: bool = True,
    on_solution: Callable[[Values], bool] | None = None,
) -> Answer:
    """Minimise until the best is proved or time is up.

    Args:
        model: The model.
        clock: The time to take. Stopping it stops the solver.
        seed: Any whole number.
        workers: The most threads.
        presolve: Whether CP-SAT may simplify the model first.
        on_solution: Sees each better solution, and returns True to stop. What it raises is raised here.
    """
    solver = _new_solver(clock, seed=seed, workers=workers, presolve=presolve)
    if not clock.left:
        return Answer("unknown", None, solver.value)
    listener = _Listener(on_solution) if on_solution else None
    with clock.halting(solver.stop_search):
        status = solver.solve(model, listener)
    if listener and listener.error:
        raise listener.error
    loading = _LOAD_SECONDS + _LOAD_SECONDS_PER_VARIABLE * len(model.proto.variables)
    clock.charge(loading + _SECONDS_PER_UNIT * solver.deterministic_time)

    if status == cp_model.MODEL_INVALID:
        raise RuntimeError(f"CP-SAT refused the model: {model.validate()}")
    if status == cp_model.INFEASIBLE:
        return Answer("infeasible", None, solver.value)
    if status == cp_model.UNKNOWN:
        return Answer("unknown", None, solver.value)
    bound = math.ceil(solver.best_objective_bound - _BOUND_ERROR)
    return Answer("optimal" if status == cp_model.OPTIMAL else "feasible", bound, solver.value)
