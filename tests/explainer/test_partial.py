import random
from itertools import chain, product

from fleetplan.explainer.left_out import left_out
from fleetplan.explainer.partial import partial_search
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.plan.plan import plan
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.verifier import broken_rules, verify
from support.brute_force import valid_end_states
from support.random_fleets import random_fleet
from support.shorthand import fleet_of
from support.sized import asks, cpus


def partial(fleet):
    found = plan(fleet, partial=True, time_limit=120)
    assert [violation.rule for violation in verify(fleet, found)] == ["replicas"] * len(found.left_out)
    assert not broken_rules(fleet, found)
    return found


def test_it_places_the_most_and_is_no_success():
    found = partial(fleet_of({"a": cpus(4)}, {"big": asks(3), "small": asks(1, 4)}))
    assert (found.status, found.succeeded, found.left_out) == ("partial", False, {"big": 1})
    assert found.left_out_minimal and found.conflict and found.remedies


def test_one_replica_of_a_higher_priority_outweighs_many():
    found = partial(fleet_of({"a": cpus(4)}, {"big": asks(3, priority=1), "small": asks(1, 4, running="aaaa")}))
    assert found.left_out == {"small": 3}


def test_a_tie_at_one_priority_is_broken_for_the_next():
    workloads = {"wide": asks(4, priority=1, host_ports=["tcp/1"]), "thin": asks(2, priority=1, host_ports=["tcp/1"])}
    assert partial(fleet_of({"a": cpus(4)}, workloads | {"low": asks(2)})).left_out == {"wide": 1}


def test_an_optional_replica_never_displaces_a_required_one():
    workloads = {"elastic": asks(1, {"min": 1, "max": 4}, priority=5), "fixed": asks(1, 4, colocate_with=["elastic"])}
    found = partial(fleet_of({"a": cpus(4)}, workloads))
    assert found.left_out == {"fixed": 1}


def test_a_workload_that_cannot_reach_its_domains_is_left_out_whole():
    spread = [{"over": "zone", "min_domains": 2}]
    found = partial(fleet_of({"a": cpus(4, zone="z")}, {"wide": asks(1, 2, spread=spread), "other": asks(1)}))
    assert found.left_out == {"wide": 2}


def test_what_is_placed_still_survives():
    machines = {"a": cpus(2, zone="x"), "b": cpus(2, zone="y")}
    found = partial(fleet_of(machines, {"low": asks(1, 2), "high": asks(1, priority=1)}, policy={"survive": "zone"}))
    assert found.left_out == {"low": 1} and found.fallbacks


def test_it_is_as_good_as_a_plan_without_the_stuck_workload_and_has_its_bounds():
    machines = {name: cpus(4, price=1) for name in "abcd"}
    workloads = {name: asks(2, running=name) for name in "abcd"}
    policy = {"goals": [{"cost": 10, "moves": 1}]}
    whole = plan(fleet_of(machines, workloads, policy=policy), time_limit=120)
    found = partial(fleet_of(machines, workloads | {"giant": asks(64)}, policy=policy))
    assert (found.left_out, found.left_out_minimal) == ({"giant": 1}, True)
    assert (found.goals, found.bounds) == (whole.goals, whole.bounds)
    assert found.ranks == whole.ranks and found.ranks[1].value == found.ranks[1].bound == 22


def test_each_workload_that_is_left_out_has_its_reason():
    workloads = {"giant": asks(64), "lost": asks(1, required={"labels": {"k": "v"}}), "fine": asks(1)}
    found = partial(fleet_of({"a": cpus(4), "b": cpus(0, labels={"k": "v"})}, workloads))
    reasons = [note.message for note in found.notes if note.kind == "left_out"]
    assert [reason.partition(" blocks")[0] for reason in reasons] == [
        "giant lacks 1 replica: capacity (cpu)",
        "lost lacks 1 replica: capacity (cpu)",
    ]


def test_a_stuck_workload_strands_those_that_need_it():
    workloads = {"giant": asks(64), "sidecar": asks(1, colocate_with=["giant"]), "fine": asks(1)}
    found = partial(fleet_of({"a": cpus(4)}, workloads))
    assert (found.left_out, found.left_out_minimal) == ({"giant": 1, "sidecar": 1}, True)


def test_a_running_replica_that_is_left_out_counts_as_a_move():
    machines = {"a": cpus(2, zone="x"), "b": cpus(2, zone="y")}
    found = partial(fleet_of(machines, {"w": asks(1, 4, running="aabb")}, policy={"survive": "zone"}))
    assert (found.left_out, found.goals["moves"]) == ({"w": 2}, 2)


def test_with_nothing_valid_it_stays_infeasible():
    stuck = asks(1, running="a", movable=False, required={"nodes": ["b"]})
    assert plan(fleet_of({"a": cpus(1), "b": cpus(1)}, {"w": stuck}), partial=True).status == "infeasible"


def test_a_fleet_that_fits_gets_its_whole_plan():
    found = plan(fleet_of({"a": cpus(4)}, {"w": asks(1, 2)}), partial=True)
    assert found.succeeded and not found.left_out


def test_a_large_fleet_evicts_for_a_higher_priority():
    machines = {"m": cpus(4, count=150)}
    workloads = {f"w{n}": asks(4, running=[f"m-{n}"]) for n in range(1, 151)}
    problem = compile_fleet(fleet_of(machines, workloads | {"vip": asks(4, 2, priority=9)}))
    missing = left_out(problem, partial_search(problem, Clock(300)).layout)
    assert "vip" not in missing and sum(missing.values()) == 2


def placed_by_priority(resolved, placement):
    return [
        sum(min(each.low, len(placement[each.name])) for each in resolved.workloads if each.spec.priority == level)
        for level in (2, 1, 0)
    ]


def with_fewer(fleet, resolved):
    """Yield the fleet with no minimums, and with each workload that needs some domains there or left out whole."""

    def choices(each):
        if each.daemon:
            return [each.spec]
        optional = each.spec.replace(replicas={"min": 0, "max": each.high})
        needs_domains = any(spread.min_domains and not spread.soft for spread in each.spec.spread)
        absent = [each.spec.replace(replicas=0, spread=())] if needs_domains else []
        return [optional, *absent]

    for workloads in product(*map(choices, resolved.workloads)):
        yield fleet.replace(workloads=workloads)


def test_it_agrees_with_brute_force():
    compared = 0
    for seed in range(400, 440):
        fleet, dice = random_fleet(seed), random.Random(seed)
        if next(valid_end_states(fleet), None):
            continue
        fleet = fleet.replace(workloads=[each.replace(priority=dice.randrange(3)) for each in fleet.workloads])
        resolved, found = resolve_fleet(fleet), plan(fleet, partial=True, time_limit=120)
        if found.status == "partial" and found.left_out_minimal:
            states = chain.from_iterable(map(valid_end_states, with_fewer(fleet, resolved)))
            best = max(placed_by_priority(resolved, state.placement) for state in states)
            assert placed_by_priority(resolved, found.placement) == best, seed
            compared += 1
    assert compared >= 4
