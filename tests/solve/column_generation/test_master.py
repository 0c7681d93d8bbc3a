"""Ten replicas of 4 and ten of 7 on machines of 10: by volume 11 machines would do, and it takes 15."""

import numpy as np
import pytest

from fleetplan import Fleet
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import volume_cuts
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.dive import Dive
from fleetplan.solve.column_generation.generator import ColumnGenerator
from fleetplan.solve.column_generation.master import RestrictedMaster
from fleetplan.solve.params.column_generation import ColumnGenerationParams
from fleetplan.solve.presolve.residual import residual

MACHINES = Objective.of("machines")
PARAMS = ColumnGenerationParams()


@pytest.fixture
def clock():
    return Clock(60, repeatable=True)


@pytest.fixture
def generator(clock):
    workloads = [{"name": f"w{x}", "replicas": 10, "max_per_machine": "any", "requests": {"x": x}} for x in (4, 7)]
    machines = [{"name": "m", "count": 30, "allocatable": {"x": 10}}]
    left = residual(compile_fleet(Fleet.model_validate({"machines": machines, "workloads": workloads})), ())
    master = RestrictedMaster(left, MACHINES, PARAMS.master)
    assert master.start(volume_cuts(left), clock)
    return ColumnGenerator(master, np.random.default_rng(0), PARAMS.pricing)


def proved_bound(generator, clock):
    covering = CoveringLp(generator.master.residual)
    covering.add_cuts(generator.proved_cut(clock))
    covering.minimise(MACHINES)
    assert covering.solve(clock) == "solved"
    return covering.lower_bound(MACHINES)


def finished(steps):
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        return stop.value


def test_the_converged_master_proves_more_than_volume_does(generator, clock):
    finished(generator.converge(clock, patience=5))
    assert generator.master.solve(clock)
    assert generator.master.covering_value == pytest.approx(11)
    assert proved_bound(generator, clock) == 15


def test_a_master_that_lacks_columns_is_above_the_optimum_and_its_cut_is_not(generator, clock):
    master = generator.master
    for shape in range(2):
        master.add(0, np.array([shape]))
    while master.solve(clock) and master.raise_penalties(columns_added=False):
        pass
    assert master.value == pytest.approx(20)
    assert 0 < proved_bound(generator, clock) <= 15


def test_each_dive_places_every_replica_once_and_leaves_the_master_free(generator, clock):
    finished(generator.converge(clock, patience=5))
    for seed in range(2):
        machines = finished(Dive(generator, np.random.default_rng(seed), 0.3, PARAMS.dive).run(clock))
        assert len(machines) == 15
        assert np.bincount(np.concatenate([pattern.column for pattern in machines])).tolist() == [10, 10]
        assert all(pattern.machines.lb() == 0 for pattern in generator.master.patterns)
