import pytest

from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from support.optima import KINDS, assert_no_false_bound, assert_sound, known_optimum


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(50))
def test_the_exact_model_agrees_with_brute_force_on_every_goal(kind, seed):
    fleet, optimum = known_optimum(kind, seed)
    incumbent = search(compile_fleet(fleet), Clock(300), workers=1)
    assert incumbent.finished
    assert incumbent.infeasible == (optimum is None)
    if optimum is not None:
        assert_sound(fleet, incumbent)
        assert incumbent.solution.objectives == optimum
        assert_no_false_bound(incumbent, optimum)
