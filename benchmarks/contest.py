"""Run planners on one fleet, and hold every answer to the verifier."""

import hashlib
from pathlib import Path

from benchmarks.peers import cp_sat, greedy, kube_scheduler, rebalancer
from benchmarks.peers.base import Missing, Peer, Skipped, compared_ranks, rank_value
from benchmarks.results import OURS, Run
from benchmarks.timing import FLEETPLAN, run_command
from conformance.client import ControlPlaneError
from fleetplan.operations.load import load
from fleetplan.problem.goals.objective import objectives_of
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import measure_goals, verify
from fleetplan_models.plan import Plan

PEERS: dict[str, Peer] = {
    "first-fit": lambda problem, seconds, seed: greedy.first_fit(problem),
    "best-fit": lambda problem, seconds, seed: greedy.best_fit_decreasing(problem),
    "cp-sat": cp_sat.solve,
    "rebalancer": rebalancer.solve,
    "kube-default": kube_scheduler.spreading,
    "kube-packing": kube_scheduler.packing,
}
PLANNERS = (OURS, *PEERS)


class Contest:
    """One fleet, compiled once, on which each planner is run and judged."""

    def __init__(self, path: Path) -> None:
        self.path, self.fleet = path, load(path, state=False)
        self.problem = compile_fleet(self.fleet)
        self.ranks = compared_ranks(self.problem)
        self._digest = hashlib.sha256(self.fleet.model_dump_json(exclude_unset=True).encode()).hexdigest()[:16]

    def run(self, planner: str, seconds: float, seed: int = 0) -> Run:
        run = Run(fleet=self.path.stem, digest=self._digest, planner=planner, limit=seconds, seed=seed)
        try:
            plan = self._ours(run) if planner == OURS else self._theirs(run)
        except Skipped as reason:
            run.outcome, run.note = "skipped", str(reason)
        except Missing as remedy:
            run.outcome, run.note = "missing", str(remedy)
        except ControlPlaneError as error:
            run.note = str(error)
        else:
            if plan:
                self.judge(run, plan)
        return run

    def judge(self, run: Run, plan: Plan) -> None:
        if violations := verify(self.fleet, plan):
            run.outcome, run.progress = "invalid", []
            run.note = "; ".join(
                filter(None, [f"{len(violations):,} broken, first: {violations[0].message}", run.note])
            )
        else:
            values = measure_goals(self.fleet, plan)
            run.outcome, run.goals = "valid", {str(rank): rank_value(rank, values) for rank in self.ranks}

    def _ours(self, run: Run) -> Plan | None:
        options = ("--time-limit", run.limit, "--seed", run.seed, "--no-state", "--json")
        finished = run_command(*FLEETPLAN, "plan", self.path, *options, timeout=2 * run.limit + 60)
        run.seconds, run.peak_mib = finished.seconds, finished.peak_mib
        if finished.status not in (0, 1, 3) or not finished.stdout:
            run.note = finished.complaint
            return None
        plan = Plan.model_validate_json(finished.stdout)
        run.note, first = plan.status, self.ranks[0]
        if first.only and first.only.weight == 1:
            run.bound = plan.bounds.get(first.only.goal.name)
            steps = (step for step in plan.progress if step.goal == first.only.goal.name)
            run.progress = [(step.seconds, step.value) for step in steps if step.value is not None]
        elif plan.ranks:
            run.bound = plan.ranks[objectives_of(self.problem).index(first)].bound
        return plan if plan.succeeded else None

    def _theirs(self, run: Run) -> Plan | None:
        answer = PEERS[run.planner](self.problem, run.limit, run.seed)
        run.seconds, run.bound, run.note = answer.seconds, answer.bound, answer.note
        run.progress = sorted(answer.progress)
        return end_state(self.problem, answer.layout) if answer.layout else None
