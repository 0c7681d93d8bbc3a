import random
from itertools import product

import numpy as np
import pytest

from fleetplan import Fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.pricing import Pricer, empty_column
from fleetplan.solve.presolve.residual import residual


def one_machine(dice, gpus):
    workloads = []
    for index in range(5):
        requests = {"x": 3 + 2 * index, "y": dice.randint(0, 14)}
        if gpus:
            requests["gpu"] = dice.choice([0.2, 0.35, 0.4, 0.45, 0.7, 1])
        workloads.append(
            {"name": f"w{index}", "replicas": dice.randint(1, 3), "max_per_machine": "any", "requests": requests}
        )
    machine = {"name": "m", "allocatable": {"x": 40, "y": 30}} | ({"gpus": {"count": gpus}} if gpus else {})
    return residual(compile_fleet(Fleet.model_validate({"machines": [machine], "workloads": workloads})), ())


def fits(left, counts, gpus):
    """Check the sums, and then try every way to deal the replicas to the devices."""
    if (counts > left.shapes.cap).any() or (counts @ left.shapes.demand > left.classes.room[0]).any():
        return False
    needs = np.repeat(left.problem.gpu_need[left.shapes.example], counts)
    deals = product(range(gpus), repeat=len(needs))
    return not gpus or any(np.bincount(deal, needs).max() <= 1000 for deal in deals if deal) or not counts.any()


@pytest.mark.parametrize("gpus", [0, 2])
@pytest.mark.parametrize("seed", range(20))
def test_pricing_against_enumeration(seed, gpus):
    dice = random.Random(seed)
    left = one_machine(dice, gpus)
    cap = left.shapes.cap
    value = np.array([dice.choice([0, 1, 1, 1]) * dice.uniform(5, 15) for _ in cap])
    every = np.array([*product(*(range(most + 1) for most in cap))])
    best = next(counts @ value for counts in every[np.argsort(-every @ value)] if fits(left, counts, gpus))
    pricer, clock = Pricer(left, seed), Clock(300)

    exact = pricer.exact(0, value, cap, 0.0, 1.0, clock)
    assert exact.upper_bound >= best
    assert fits(left, np.bincount(exact.column, minlength=len(cap)), gpus)
    if len(exact.column) or not gpus:
        assert exact.upper_bound == pytest.approx(best, abs=1e-6) == value[exact.column].sum()

    for work in (0, 3, 20):
        assert pricer.exact(0, value, cap, 0.0, work / 1.5e8, clock).upper_bound >= best

    found = pricer.heuristic(0, value, cap, empty_column(), 300, clock)
    assert fits(left, np.bincount(found, minlength=len(cap)), gpus)
    assert value[found].sum() >= 0.85 * best


def test_a_cutoff_above_every_column_is_the_bound_and_gives_no_column():
    left = one_machine(random.Random(0), 0)
    cap = left.shapes.cap
    exact = Pricer(left, 0).exact(0, np.ones(len(cap)), cap, 100.0, 1.0, Clock(300))
    assert exact.upper_bound == pytest.approx(100)
    assert not len(exact.column)


def test_a_start_beyond_the_caps_is_cut_down():
    left = one_machine(random.Random(0), 0)
    cap = np.array([1, 0, 0, 0, 0])
    found = Pricer(left, 0).heuristic(0, np.ones(5), cap, np.array([0, 0, 1, 2]), 20, Clock(300))
    assert found.tolist() == [0]
