from fractions import Fraction

import pytest

from fleetplan.problem.layout import running_layout
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.level import Level
from fleetplan.solve.portfolio.stagnation import Stagnation
from support.shorthand import fleet_of


@pytest.mark.parametrize(
    ("later", "bound", "waited", "ends"),
    [("moves", 9995, 30, True), ("moves", 9995, 10, False), ("moves", 9900, 30, False), ("machines", 9995, 30, False)],
    ids=["next to its bound", "too soon", "a gap is left", "only a tie-break follows"],
)
def test_a_level_yields_only_when_it_has_little_to_gain_and_another_has(later, bound, waited, ends):
    fleet = fleet_of({"a": {"price": 10000}, "b": {"price": 0}}, {"w": {"running": "a"}})
    problem, clock = compile_fleet(fleet).derive(goals=["cost", later]), Clock(100, repeatable=True)
    incumbent = Incumbent(problem, clock)
    incumbent.offer(running_layout(problem))
    incumbent.prove(0, Fraction(bound), ())
    has_stagnated = Stagnation(Level(incumbent, 0, clock, seed=0))
    clock.charge(waited)
    assert has_stagnated() == ends
