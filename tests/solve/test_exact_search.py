import pytest

from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from support.optima import KINDS, assert_no_false_bound, assert_sound, known_optimum


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(50))
def test_the_exact_model_agrees_with_brute_force_on_every_goal(kind, seed):
    fleet, optimum = known_optimum(kind, seed)
    best = search(compile_fleet(fleet), Clock(300), workers=1)
    assert best.finished
    assert best.infeasible == (optimum is None)
    if optimum is not None:
        assert_sound(fleet, best)
        assert best.found.losses == optimum
        assert_no_false_bound(best, optimum)
