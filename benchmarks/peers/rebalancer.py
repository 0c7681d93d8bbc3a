"""Meta's Rebalancer, in a Python of its own. No one setting suits it everywhere, so it runs several in turn."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.peers.base import Answer, Missing, Skipped
from benchmarks.peers.greedy import greedy_start
from benchmarks.peers.rebalancer_model import Call, RebalancerModel
from benchmarks.peers.statement import Statement, require_only
from benchmarks.timing import run_command
from conformance.conda import CACHE
from fleetplan.problem.problem import Problem

VERSION = "1.0.4"
PREFIX = CACHE / f"rebalancer-{VERSION}"
PYTHON = PREFIX / "bin" / "python"
_DRIVER = Path(__file__).with_name("rebalancer_driver.py")
_MOST_SEPARATIONS = 5_000_000
_TRADE_OFFS = ("`overload` goal", "weighted sums of goals", "`move_cost`", "`transient`")
_HIGHS = 2
# How long a stage may run past the end of the time, since Rebalancer's own limit leaves out building its model.
_GRACE_SECONDS = 10


class Level(NamedTuple):
    """One setting of Rebalancer, which runs for its share of the time."""

    # Its part of the time. What a stage does not use goes to those after it.
    weight: int
    # How many of the ranked goals it has, and whether a smooth packing goal follows them.
    goals: int
    smooth: bool
    # Local search with these moves; with none, a MIP on a few random machines at a time.
    moves: tuple[str, ...]


def installed() -> bool:
    return any(PREFIX.glob("lib/python*/site-packages/rebalancer"))


def _stages(stated: Statement) -> list[Level]:
    quick, polish = ("singleFast", "swapFullWithEmptyContainers"), ("singleFast", "swap", "singleChainFast")
    stages = []
    if stated.ranks[0].follows_machines:
        stages += [Level(4, 0, True, quick), Level(3, 0, True, (*quick, "swapFullContainers", "swap"))]
        stages += [Level(4, 1, True, (*quick, "swapFullContainers", "swap", "singleChainFast")), Level(6, 1, False, ())]
    return stages if stages and len(stated.ranks) == 1 else [*stages, Level(3, len(stated.ranks), False, polish)]


def _solver(stage: Level, seconds: int, seed: int) -> dict[str, object]:
    if stage.moves:
        moves: list[object] = [{f"{move}MoveTypeSpec": {}} for move in stage.moves]
        return {"localSearchSolverSpec": {"solveTime": seconds, "randomSeed": seed, "moveTypeList": moves}}
    subsets = {"overallTime": seconds, "perSubsetTime": 1, "containerChoice": {"RANDOM": 8}, "maxSubproblemErrors": 99}
    return {"optimalSubsetSolverSpec": subsets | {"optimalConfig": {"solverPackage": _HIGHS, "suppressLogs": True}}}


def _calls(model: RebalancerModel, stage: Level, seconds: int, seed: int) -> Iterator[Call]:
    goals = model.stated.goals
    yield from (("set_run_id", str(seed)), ("disable_scuba_logging",), ("disable_solution_summary",))
    yield from model.rules()
    ranked = [list(model.rank(rank, mip=not stage.moves)) for rank in model.stated.ranks[: stage.goals]]
    for rank, calls in enumerate([*ranked, *([list(model.packing(goals[0]))] if stage.smooth else [])]):
        yield from [("add_goal_boundary",), *calls] if rank else calls
    yield "add_solver", _solver(stage, seconds, seed)


def solve(problem: Problem, seconds: float, seed: int) -> Answer:
    require_only(problem, "purchases", "`max_per_domain`", *_TRADE_OFFS)
    start = greedy_start(problem)
    stated = Statement(problem, start.candidates)
    if (size := len(stated.limits) * len(stated.candidates)) > _MOST_SEPARATIONS:
        raise Skipped(f"its model would have {size:,} separation terms, and the limit is {_MOST_SEPARATIONS:,}")
    if not installed():
        raise Missing("rebalancer")
    model, answer, stages = RebalancerModel(stated, start), Answer(problem), _stages(stated)
    answer.offer(start)
    answer.note = "no gain on its greedy start"
    faults = []
    with TemporaryDirectory() as folder:
        asked, answered = Path(folder, "calls.json"), Path(folder, "assignment.json")
        while stages and (left := seconds - answer.now) > 0:
            share = max(1, int(left * stages[0].weight / sum(stage.weight for stage in stages)))
            asked.write_text(json.dumps(list(_calls(model, stages.pop(0), share, seed))))
            run = run_command(PYTHON, "-I", _DRIVER, asked, answered, timeout=left + _GRACE_SECONDS)
            if run.status != 0:
                faults.append(f"a stage failed: {run.complaint}")
                continue
            machines = model.machines_of(json.loads(answered.read_text()))
            found = Answer(problem)
            found.offer(layout := stated.layout_of_pairs(model.workload.tolist(), machines.tolist()))
            if answer.objectives is not None and found.objectives is None:
                faults.append("a stage failed: its answer broke a rule")
            if answer.offer(layout):
                answer.note = ""
            # A stage that only levels the first goal has still prepared the ground for the next.
            if answer.objectives is None or (found.objectives and found.objectives[0] <= answer.objectives[0]):
                model.machine = machines
    answer.seconds, answer.note = answer.now, "; ".join(filter(None, dict.fromkeys([answer.note, *faults])))
    return answer
