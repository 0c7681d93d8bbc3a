import subprocess

import numpy as np
import pytest

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import running_layout
from fleetplan.problem.primitives import Ceiling, Pin
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.solve import readiness
from fleetplan.solve.clock import Clock
from fleetplan.solve.kernels import board as at
from fleetplan.solve.local_search.aims import Aims
from fleetplan.solve.local_search.draft import draft_of
from fleetplan.solve.local_search.walker import Walker, layout_of_draft
from fleetplan.solve.presolve.sizes import sizes
from support.random_fleets import random_medium_fleet


def walked(seed):
    whole = compile_fleet(random_medium_fleet(seed, extensions=seed % 2 == 1))
    rules = [rule for rule in whole.primitives if not isinstance(rule, Ceiling | Pin)]
    problem = Problem(whole.fleet, rules, ["moves", "preferences"])
    draft = draft_of(problem, running_layout(problem))
    draft = draft.with_machines(sizes(problem).usable[draft.candidates], draft.candidates[:0])
    aims = Aims(
        (0.01, 0.05, 0.02), (np.inf,) * 3, np.zeros(len(problem.running_machine), dtype=bool), sizes(problem).room
    )
    walker = Walker(problem, draft, aims, Clock(300), seed)
    walker.run(0.03, until_sound=False)
    return problem, walker


def test_what_the_walk_saves_passes_the_audit_with_the_goals_that_it_counted():
    saved = [(problem, walker) for problem, walker in map(walked, range(30)) if walker.saves]
    assert len(saved) >= 20
    for problem, walker in saved:
        broken, goals = audit(problem, layout_of_draft(problem, walker.draft()))
        assert broken is None
        moves, preferences, _ = walker.board.goals[:, at.SAVED_TOTAL]
        assert preferences == pytest.approx(float(goals["preferences"]), abs=1e-6)
        # The walk ties each replica to one home, where the goal lets like replicas stand in for each other.
        assert moves >= goals["moves"]


def test_with_an_empty_cache_a_plan_leaves_compiling_to_another_process(tmp_path, monkeypatch):
    script = """
import subprocess, fleetplan

class Compiler:
    def __init__(self, command, **_):
        print(*command[-2:])

    def poll(self):
        return None

from fleetplan.solve import readiness
readiness.subprocess.Popen = Compiler
workloads = [{"name": f"w{i}", "requests": {"cpu": 3 + i % 5}} for i in range(300)]
machines = [{"name": f"m{i}", "allocatable": {"cpu": 17}, "price": 100 + i} for i in range(200)]
fleet = fleetplan.Fleet.model_validate({"machines": machines, "workloads": workloads})
print(len(fleetplan.plan(fleet, time_limit=6, workers=1).placement))
"""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    done = subprocess.run([readiness.sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "300"
    assert not list(tmp_path.rglob("*.nbc"))
