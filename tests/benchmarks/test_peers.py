import pytest

from benchmarks.peers import cp_sat, kube_scheduler, rebalancer
from benchmarks.peers.base import Missing, Skipped, compared_goals
from benchmarks.peers.greedy import best_fit_decreasing, first_fit
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import measure_goals, verify
from support.brute_force import best_goals
from support.random_fleets import random_fleet
from support.shorthand import fleet_of


def packing(*sizes, **workload):
    machines = {name: {"allocatable": {"cpu": 10}, "gpus": {"count": 1}} for name in "abcd"}
    workloads = {f"w{number}": {"requests": {"cpu": size}, **workload} for number, size in enumerate(sizes)}
    return compile_fleet(fleet_of(machines, workloads, policy={"goals": ["machines"]}))


def test_first_fit_takes_things_in_declaration_order():
    problem = packing(4, 4, 6, 6)
    placement = end_state(problem, first_fit(problem).layout).placement
    assert placement == {"w0": ("a",), "w1": ("a",), "w2": ("b",), "w3": ("c",)}


def test_best_fit_decreasing_takes_the_largest_first_and_the_tightest_machine():
    problem = packing(2, 4, 4, 7)
    placement = end_state(problem, best_fit_decreasing(problem).layout).placement
    assert placement == {"w3": ("a",), "w1": ("b",), "w2": ("b",), "w0": ("b",)}


def test_the_flat_model_improves_on_its_start_and_proves_it():
    problem = packing(5, 4, 3, 3, 3, 2)
    answer = cp_sat.solve(problem, 600, 0)
    assert (best_fit_decreasing(problem).objectives, answer.objectives, answer.bound) == ((3,), (2,), 2)


def test_the_flat_model_finds_what_an_exhaustive_search_finds():
    compared = 0
    for seed in range(60):
        fleet = random_fleet(seed, extensions=seed % 2)
        problem = compile_fleet(fleet)
        try:
            answer = cp_sat.solve(problem, 600, 0)
        except Skipped:
            continue
        plan, best = end_state(problem, answer.layout), best_goals(fleet)
        assert bool(verify(fleet, plan)) == (best is None), seed
        if best:
            compared += 1
            found = measure_goals(fleet, plan)
            assert all(found[goal] == best[goal] for goal in compared_goals(problem)), seed
    assert compared >= 15


@pytest.mark.parametrize(
    ("listed", "workload", "expected"),
    [
        ([], {}, ("cost",)),
        ([], {"running": "a"}, ("moves",)),
        (["moves", "machines"], {}, ("machines",)),
        (["cost", "moves"], {"running": "a"}, ("cost", "moves")),
    ],
)
def test_only_goals_that_can_vary_are_compared(listed, workload, expected):
    fleet = fleet_of({"a": {"price": 1}}, {"w": workload}, policy={"goals": listed})
    assert compared_goals(compile_fleet(fleet)) == expected


@pytest.mark.parametrize(
    ("module", "solve", "name"),
    [(rebalancer, rebalancer.solve, "rebalancer"), (kube_scheduler, kube_scheduler.packing, "kube-scheduler")],
)
def test_a_peer_says_what_it_cannot_state_and_how_to_install_it(module, solve, name, monkeypatch):
    monkeypatch.setattr(module, "installed", lambda: False)
    with pytest.raises(Skipped, match="shares of a GPU"):
        solve(packing(1, requests={"gpu": 0.5}), 10, 0)
    with pytest.raises(Missing, match=f"python -m benchmarks.install {name}"):
        solve(packing(1), 10, 0)
