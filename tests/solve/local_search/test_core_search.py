"""The compiled search keeps its own counts, so the audit checks all that it calls feasible."""

import numpy as np
import pytest

from fleetplan.problem.audit import audit
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.layout import running_layout
from fleetplan.problem.primitives import Ceiling, Pin, PoolLimit, PoolMinimum
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.local_search.assignment import assignment_of
from fleetplan.solve.local_search.model import search_model, terms_of
from fleetplan.solve.local_search.search import LocalSearch
from fleetplan.solve.presolve.sizes import sizes
from support.core import flat_prices
from support.random_fleets import random_medium_fleet, random_trade_off_fleet


def searched(fleet, seed):
    whole = compile_fleet(fleet)
    problem = whole.derive(drop=lambda rule: isinstance(rule, Ceiling | Pin | PoolLimit | PoolMinimum))
    start = assignment_of(problem, running_layout(problem))
    start = start.with_machines(sizes(problem).usable[start.candidates])
    search = LocalSearch(start, flat_prices(problem), Clock(300), np.random.default_rng(seed))
    search.set_prices(lowered=0.02, held=0)
    search.insert(tries=24)
    search.run(0.002)
    return problem, search


def test_the_best_state_passes_the_audit_with_the_objectives_that_the_core_counted():
    fleets = [random_medium_fleet(seed, extensions=seed % 2 == 1) for seed in range(20)]
    fleets += [random_trade_off_fleet(seed, medium=seed % 4 == 0) for seed in range(80)]
    found = [(problem, search) for problem, search in map(searched, fleets, range(len(fleets))) if search.found]
    assert len(found) >= 40
    compared = set()
    for problem, search in found:
        broken, goals = audit(problem, search.best().to_layout())
        assert broken is None
        for objective, counted in zip(
            search_model(problem).objectives, search.core.best_totals() + search.offsets, strict=True
        ):
            # The engines see to a maximum over machines, and the core keeps daemons on idle ones.
            if terms_of(problem, objective).room_cap or any(
                g.gains_from_idle_machines(problem) for g in objective.goals
            ):
                continue
            compared.add(objective)
            if objective.counts_displaced:
                # The search ties each replica to one home, where the goal lets like replicas stand in for each other.
                assert counted >= objective.value(goals) - 1e-6
            else:
                assert counted == pytest.approx(float(objective.value(goals)), abs=1e-6)
    assert compared >= set(map(Objective.of, ["risk", "moves", "preferences", "overload", "traffic", "replicas"]))


def test_a_seed_always_gives_the_same_state():
    first, second = (searched(random_medium_fleet(4), 4)[1].current() for _ in range(2))
    assert first.machine.tolist() == second.machine.tolist()
