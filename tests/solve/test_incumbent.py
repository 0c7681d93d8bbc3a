import logging
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest

from fleetplan.problem.layout import settle
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from support.shorthand import fleet_of

DEAR, CHEAP = 0, 1


def new_incumbent(goals=("cost", "moves")):
    fleet = fleet_of({"dear": {"price": 3}, "cheap": {"price": 1}}, {"w": {"running": ["dear"]}})
    return Incumbent(compile_fleet(fleet).derive(goals=goals), Clock(300))


def offer_on(incumbent, *machines):
    workload = np.zeros(len(machines), dtype=np.int64)
    return incumbent.offer(settle(incumbent.problem, np.arange(2), workload, np.array(machines), workload.copy()))


def test_only_a_valid_and_better_layout_is_kept():
    incumbent, seen = new_incumbent(), []
    incumbent.observers.append(lambda found: seen.append(found.objectives))
    assert offer_on(incumbent, DEAR, CHEAP) is None
    for machine in (DEAR, CHEAP, DEAR, CHEAP):
        assert offer_on(incumbent, machine)
    assert seen == [(3, 0), (1, 1)]


def test_neither_observers_nor_log_handlers_run_under_the_lock(caplog):
    incumbent, answers = new_incumbent(), []
    with ThreadPoolExecutor(1) as other_thread:

        def ask_from_another_thread(_):
            answers.append(other_thread.submit(incumbent.lower_bound, 0).result(timeout=10))
            return True

        incumbent.observers.append(ask_from_another_thread)
        caplog.handler.addFilter(ask_from_another_thread)
        try:
            with caplog.at_level(logging.DEBUG, "fleetplan.solve.incumbent"):
                offer_on(incumbent, DEAR)
                incumbent.prove(0, Fraction(1), ())
        finally:
            caplog.handler.removeFilter(ask_from_another_thread)
    assert answers == [None, None, 1]
    assert caplog.messages == ["new incumbent: cost 3, moves 0", "proved cost >= 1"]


def test_a_bound_holds_only_within_the_values_that_were_held():
    incumbent = new_incumbent()
    incumbent.prove(1, Fraction(1), (Fraction(1),))
    assert incumbent.lower_bound(1, (Fraction(3), Fraction(1))) is None
    offer_on(incumbent, CHEAP)
    assert incumbent.proved(1)


def test_a_bound_on_a_sum_is_no_bound_on_a_goal():
    incumbent = new_incumbent([{"cost": 1, "moves": 1}, {"machines": 4}])
    prove_whole(incumbent, incumbent.clock, 100, 0, 1)
    assert (incumbent.lower_bound(0), incumbent.bounds()) == (2, {"machines": 1})


def test_a_closed_incumbent_does_not_change():
    incumbent = new_incumbent()
    incumbent.close()
    offer_on(incumbent, CHEAP)
    incumbent.prove(0, Fraction(1), ())
    incumbent.prove_infeasible()
    assert (incumbent.solution, incumbent.lower_bound(0), incumbent.infeasible) == (None, None, False)


def test_an_observer_that_raises_inside_cpsat_raises_to_the_caller():
    def fail(_):
        raise ZeroDivisionError

    incumbent = new_incumbent()
    incumbent.observers.append(fail)
    with pytest.raises(ZeroDivisionError):
        prove_whole(incumbent, incumbent.clock, 100, 0, 2)


def test_a_tolerance_is_of_the_best_value_found_and_tightens_with_it():
    machines = {name: {"price": price} for name, price in (("home", 105), ("fair", 100), ("best", 90))}
    fleet = fleet_of(machines, {"w": {"running": ["home"]}}, policy={"goals": ["cost"], "tolerance": {"cost": 0.1}})
    incumbent, costs = Incumbent(compile_fleet(fleet), Clock(300)), []
    for machine in range(3):
        incumbent.offer(settle(incumbent.problem, np.arange(3), np.array([0]), np.array([machine]), np.array([0])))
        with incumbent.lowering(1):
            lowest = incumbent.solution.goals["cost"]
        costs.append((incumbent.solution.goals["cost"], lowest))
    assert costs == [(105, 105), (105, 100), (90, 90)]
