import random

from fleetplan.operations.plan.assemble import assemble
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout import order as ordering
from fleetplan.rollout.clearing import clear_for_partners
from fleetplan.verifier import verify
from support.shorthand import fleet_of, plan_of

MACHINES = "abcd"


def shuffled(seed):
    """Four full machines whose eight replicas all change places. A ninth stays, and needs half of them in its zone."""
    places = random.Random(seed).sample(2 * MACHINES, 8)
    workloads = {
        f"w{number}": {"requests": {"cpu": 1}, "running": home, "rollout": {"max_unavailable": 1}}
        for number, home in enumerate(2 * MACHINES)
    }
    needs = [{"workload": name, "over": "zone"} for name in list(workloads)[:4]]
    machines = {name: {"zone": "z", "allocatable": {"cpu": 2}} for name in MACHINES}
    fleet = fleet_of(machines, workloads | {"user": {"running": "a", "colocate_with": needs}})
    return fleet, plan_of(dict(zip(workloads, places, strict=True)) | {"user": "a"})


def test_clearing_finds_safe_waves_where_partners_trade_places(monkeypatch):
    def stuck(self, state):
        return state, False

    def clear_all(state, go_on):
        clear_for_partners(state, go_on)
        left_to_stop.append(state.to_stop)

    left_to_stop = []
    monkeypatch.setattr(ordering._Ordering, "greedily", stuck)
    monkeypatch.setattr(ordering, "clear_for_partners", clear_all)
    for seed in range(12):
        fleet, end = shuffled(seed)
        problem = compile_fleet(fleet)
        route = ordering.order(problem, layout_of(problem, end), thorough=False)
        assert isinstance(route, ordering.Route), seed
        assert verify(fleet, assemble(problem, route)) == []
    assert left_to_stop == [0] * 12


def test_the_greedy_methods_go_on_when_exhaustive_search_has_no_time():
    fleet, end = shuffled(0)
    problem = compile_fleet(fleet)
    route = ordering.order(problem, layout_of(problem, end), search_on=lambda: False)
    assert verify(fleet, assemble(problem, route)) == []
