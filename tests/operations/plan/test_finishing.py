from dataclasses import replace

import pytest

from fleetplan.operations.plan.finishing import FinishingReserve
from fleetplan.problem.layout import running_layout
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.params.finishing import FinishingParams
from fleetplan_models.fleet import Fleet

REPLICAS = 40


def problem_on(machine, partners):
    many = {"replicas": REPLICAS, "max_per_machine": "any", "running": [machine] * REPLICAS}
    workloads = [{"name": "web", "colocate_with": partners, **many}, {"name": "cache", **many}]
    return compile_fleet(Fleet(machines=[{"name": "a"}, {"name": "b"}], workloads=workloads))


@pytest.mark.parametrize(("partners", "more"), [(["cache"], 8), ([], 0)])
def test_time_is_kept_for_retreats_where_partners_move_with_no_trial(partners, more):
    problem, moved = problem_on("a", partners), running_layout(problem_on("b", partners))
    plain = FinishingParams(trial_replicas=0, every_trial_replicas=0, overrun_seconds=0, retreat_seconds_per_move=0)
    careful = replace(plain, retreat_seconds_per_move=0.1)
    reserves = [FinishingReserve(problem, 60, 0, params)(moved) for params in (plain, careful)]
    assert reserves[1] - reserves[0] == pytest.approx(more)
