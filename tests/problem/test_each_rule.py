"""For each rule, a placement that just keeps it and one that just breaks it, put to every judge of placements."""

import itertools
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from fleetplan import CustomFilter, CustomLimit, Fleet, Plan, verify
from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, as_columns
from fleetplan.problem.ledger import Ledger, source_of
from fleetplan.problem.naming import end_state, layout_of
from fleetplan.problem.primitives import Keep, MachinePreference, Primitive, SoftSeparation, Survival
from fleetplan.problem.problem import compile_fleet
from fleetplan.problem.rules.registry import RULES
from fleetplan.rollout.occupancy import RolloutOccupancy
from fleetplan.rollout.snapshot import RolloutReplica, Snapshot
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.model import RegionModel
from fleetplan.solve.cpsat.region import Region
from fleetplan.solve.cpsat.sat import solve
from fleetplan.solve.local_search.assignment import assignment_of
from fleetplan.solve.local_search.search import LocalSearch
from support.core import flat_prices
from support.shorthand import fleet_of, plan_of


class Example(NamedTuple):
    rule: str
    fleet: Fleet
    kept: Plan
    broken: Plan


def example(rule, machines, workloads, kept, broken, *, rules=(), **rest):
    """Take each placement as a plan, or as one word a workload, which spells the machines of its replicas."""
    fleet = fleet_of(machines, workloads, **rest).with_rules(*rules)
    names = [each.name for each in fleet.workloads if each.replicas != "every"]
    plans = [
        plan_of(dict(zip(names, each.split(" "), strict=True))) if isinstance(each, str) else each
        for each in (kept, broken)
    ]
    return Example(rule, fleet, *plans)


def picks(rule, good, bad, workload, **rest):
    return example(rule, {"a": good, "b": bad}, {"w": workload}, "a", "b", **rest)


def requires(axis, wanted, good, bad):
    return picks(axis.removesuffix("_any"), good, bad, {"required": {axis: wanted}})


def stacked(replicas, **fields):
    return {"replicas": replicas, "max_per_machine": "any", **fields}


def spread(replicas, **asks):
    return stacked(replicas, spread=[{"over": "zone", **asks}])


def has(**amounts):
    return {"allocatable": amounts}


def asks(**amounts):
    return {"requests": amounts}


def gpus(count, model="A10"):
    return {"gpus": {"count": count, "model": model}}


def binds(port):
    return {"host_ports": [port]}


def buying(homes):
    return plan_of({"w": homes}, buy=[{"name": name, "instance_type": "t"} for name in sorted(set(homes))])


def pooled(sizes, kept, broken):
    machines = dict.fromkeys("ab", has(cpu=2) | gpus(2) | {"pool": "p", "price": 1})
    return example("pools", machines, {"w": stacked(2)}, kept, broken, pools=[{"name": "p", **sizes}])


ZONES = {"a": {"zone": "x"}, "b": {"zone": "x"}, "c": {"zone": "y"}, "d": {}}
NEWER = {"key": "gen", "operator": "Gt", "values": ["1"]}
IN_X = {"key": "zone", "values": ["x"]}
TIER = {"labels": {"tier": "web"}}
AGENT = {"replicas": "every", **asks(cpu=1)}
CORDON = {"cordon": "repels-new"}
ON_ONE = plan_of({"w": "aa"}, release=["b"])

EXAMPLES = {
    "nodes": requires("nodes", ["a"], {}, {}),
    "regions": requires("regions", ["x"], {"region": "x"}, {"region": "y"}),
    "zones": requires("zones", ["x"], {"zone": "x"}, {"zone": "y"}),
    "providers": requires("providers", ["x"], {"provider": "x"}, {"provider": "y"}),
    "gpu models": requires("gpu_models", ["A10"], gpus(1), gpus(1, "T4")),
    "every tag": requires("mesh_tags", ["p", "q"], {"mesh_tags": ["p", "q"]}, {"mesh_tags": ["p"]}),
    "a label's value": requires("labels", {"k": "1"}, {"labels": {"k": "1"}}, {"labels": {"k": "2"}}),
    "every expression": requires("match", [NEWER, IN_X], {"zone": "x", "labels": {"gen": "2"}}, {"zone": "x"}),
    "any term": requires("match_any", [[NEWER], [IN_X]], {"zone": "x"}, {"labels": {"gen": "1"}}),
    "a toleration": picks(
        "taints", {"taints": ["no-job"]}, {"taints": ["no-server"]}, {"required": {"tolerates": ["no-job"]}}
    ),
    "a cordon": example(
        "taints", {"a": {"taints": ["cordon"]}, "b": {}}, {"w": stacked(2, running="a")}, "ab", "aa", taints=CORDON
    ),
    "a tag for a taint": requires("requires_taint", "public-ip", {"mesh_tags": ["public-ip"]}, {}),
    "a size": picks("constraints", has(cpu=4), has(cpu=3), {"constraints": "cpu=4"}),
    "a provider's number": picks(
        "constraints", {"provider_spec": {"io": 10}}, {"provider_spec": {"io": 8}}, {"provider_constraints": "io=9"}
    ),
    "no spot": picks("spot", {}, {"market": "spot"}, {}),
    "a share of spot": example("spot", {"a": {}, "b": {"market": "spot"}}, {"w": stacked(3, spot=0.5)}, "aab", "abb"),
    "a custom filter": picks(
        "own", {}, {}, {}, rules=[CustomFilter("own", lambda _, candidate, __: candidate.name == "a")]
    ),
    "capacity": example(
        "capacity",
        {"a": has(cpu_millis=5), "b": has(cpu_millis=4)},
        {"v": asks(cpu_millis=2), "w": asks(cpu_millis=3)},
        "a a",
        "b b",
    ),
    "what is committed": picks("capacity", has(cpu=2), has(cpu=2) | {"committed": {"cpu": "1m"}}, asks(cpu=2)),
    "headroom rounds up": picks(
        "capacity", has(cpu_millis=4), has(cpu_millis=3), asks(cpu_millis=2), policy={"headroom": {"cpu": 0.5}}
    ),
    "a daemon's room": example(
        "capacity", {"a": has(cpu=3), "b": has(cpu=2)}, {"w": asks(cpu=2), "d": AGENT}, "a", "b"
    ),
    "a daemon's room on spot": example(
        "capacity",
        {"a": has(cpu=3), "b": has(cpu=2) | {"market": "spot"}},
        {"w": asks(cpu=2) | {"spot": True}, "d": AGENT},
        "a",
        "b",
    ),
    "a daemon's reach": example(
        "capacity",
        {"a": has(cpu=2), "b": has(cpu=2)},
        {"w": asks(cpu=2), "d": AGENT | {"required": {"nodes": ["b"]}}},
        "a",
        "b",
    ),
    "GPU shares": example("gpu", {"a": gpus(2), "b": gpus(1)}, {"w": stacked(3, **asks(gpu=0.6))}, "aab", "aaa"),
    "unlike GPU shares": example(
        "gpu", {"a": gpus(2), "b": gpus(1)}, {"v": asks(gpu=0.5), "w": asks(gpu=0.6)}, "a a", "b b"
    ),
    "whole GPUs": example("gpu", {"a": gpus(3), "b": gpus(2)}, {"w": stacked(2, **asks(gpu=2))}, "ab", "aa"),
    "a committed GPU": picks("gpu", gpus(1), gpus(1) | {"committed": {"gpu": 0.5}}, asks(gpu=0.75)),
    "a port's protocol": example(
        "host_ports", "ab", {"u": binds("tcp/53"), "v": binds("udp/53"), "w": binds("tcp/53")}, "a a b", "a b a"
    ),
    "a port's address": example(
        "host_ports",
        "ab",
        {"u": binds("tcp/10.0.0.1:80"), "v": binds("tcp/10.0.0.2:80"), "w": binds("tcp/80")},
        "a a b",
        "a b b",
    ),
    "one to a machine": example("max_per_machine", "ab", {"w": {"replicas": 2}}, "ab", "aa"),
    "two to a machine": example("max_per_machine", "ab", {"w": {"replicas": 3, "max_per_machine": 2}}, "aab", "aaa"),
    "a skew": example("spread", ZONES, {"w": spread(5, max_skew=1)}, "aabcc", "aabbc"),
    "a skew of one too many": example("spread", ZONES, {"w": spread(2, max_skew=1)}, "ac", "ab"),
    "the most in a domain": example("spread", ZONES, {"w": spread(3, max_per_domain=2)}, "abc", "aab"),
    "the fewest domains": example("spread", ZONES, {"w": spread(2, min_domains=2)}, "ac", "ab"),
    "a spread's key": example("spread", ZONES, {"w": spread(1, max_skew=1)}, "a", "d"),
    "a spread's selector": example(
        "spread", ZONES, {"v": TIER, "w": TIER | spread(1, max_skew=1, selector=TIER)}, "a c", "a b"
    ),
    "a tainted domain": example(
        "spread",
        ZONES | {"e": {"zone": "z", "taints": ["no-job"]}},
        {"w": spread({"min": 2, "max": 3}, max_skew=1, count_tainted=True)},
        "ac",
        "abc",
    ),
    "a partner": example("colocate_with", "ab", {"v": {}, "w": {"colocate_with": ["v"]}}, "a a", "a b"),
    "a partner in the zone": example(
        "colocate_with", ZONES, {"v": {}, "w": {"colocate_with": [{"workload": "v", "over": "zone"}]}}, "a b", "a c"
    ),
    "a partner's key": example(
        "colocate_with", ZONES, {"v": {}, "w": {"colocate_with": [{"workload": "v", "over": "zone"}]}}, "a a", "d d"
    ),
    "a separation": example("separate_from", "ab", {"v": {}, "w": {"separate_from": ["v"]}}, "a b", "a a"),
    "an allowance": example(
        "separate_from",
        "ab",
        {"v": stacked(3), "w": {"separate_from": [{"workload": "v", "allow": 1}]}},
        "abb a",
        "aab a",
    ),
    "a separation from itself": example(
        "separate_from", ZONES, {"w": stacked(2, separate_from=[{"workload": "w", "over": "zone"}])}, "ac", "ab"
    ),
    "a separation's key": example(
        "separate_from", ZONES, {"v": {}, "w": {"separate_from": [{"workload": "v", "over": "zone"}]}}, "a c", "a d"
    ),
    "a cap": example(
        "caps",
        "abc",
        {"w": {"replicas": {"min": 1, "max": 3}, "category": "k"}},
        "ab",
        "abc",
        policy={"caps": [{"category": "k", "max": 2}]},
    ),
    "a custom limit": example("own", "ab", {"w": stacked(3)}, "aab", "aaa", rules=[CustomLimit("own", lambda _: 2, 5)]),
    "too few": example("replicas", "ab", {"w": {"replicas": 2}}, "ab", "a"),
    "too many": example("replicas", "abc", {"w": {"replicas": 2}}, "ab", "abc"),
    "a pin": picks("movable", {}, {}, {"running": "a", "movable": False}),
    "the moves": example("max_moves", "abcd", {"w": stacked(2, running="ab")}, "ac", "cd", policy={"max_moves": 1}),
    "an architecture": picks("arch", {"arch": "amd64"}, {"arch": "arm64"}, {"running": "a"}),
    "another architecture that is asked for": picks(
        "constraints", {"arch": "arm64"}, {"arch": "amd64"}, {"running": "b", "constraints": "arch=arm64"}
    ),
    "a machine that is down": picks("down", {}, {"down": True}, {"running": "b", "movable": False}),
    "an axis for starts only": example(
        "zones", ZONES, {"w": stacked(2, running="c", required={"zones": ["x"], "starts_only": True})}, "ac", "cc"
    ),
    "dedicated cores": picks("capacity", has(cpu=8, cores=3), has(cpu=8, cores=2), asks(cores=3)),
    "a released machine is no domain": example(
        "spread",
        {"a": {}, "b": {}, "c": {"price": 1}},
        {"w": stacked(4, spread=[{"over": "machine", "max_skew": 1}])},
        plan_of({"w": "aabb"}, release=["c"]),
        plan_of({"w": "aaab"}, release=["c"]),
    ),
    "a closed machine is no domain": example(
        "spread",
        ZONES | {"e": {"zone": "z", "taints": ["cordon"]}},
        {"w": spread(5, max_skew=0) | {"running": "e"}},
        "abcce",
        "aabce",
        taints=CORDON,
    ),
    "equal separations": example(
        "separate_from",
        "ab",
        {"u": TIER, "v": {"separate_from": [{"selector": TIER}]}, "w": {"separate_from": [{"selector": TIER}]}},
        "a b b",
        "a b a",
    ),
    "a gang": example(
        "colocate_with", ZONES, {"w": stacked(2, colocate_with=[{"workload": "w", "over": "zone"}])}, "ab", "ac"
    ),
    "a transient resource": example(
        "transient",
        {"a": has(slots=3), "b": has(slots=4), "c": has(slots=4)},
        {"v": asks(slots=2) | {"running": "a"}, "w": asks(slots=2) | {"running": "b"}},
        "b c",
        "c a",
        policy={"transient": ["slots"]},
    ),
    "a quota": example(
        "quotas",
        "abc",
        {"v": TIER | asks(cpu=1), "w": TIER | asks(cpu=2) | {"replicas": {"min": 1, "max": 3}}},
        "a ab",
        "a abc",
        policy={"quotas": [{"selector": TIER, "requests": {"cpu": 5}}]},
    ),
    "a pool's max": pooled({"max": 1}, ON_ONE, "ab"),
    "a pool's limits": pooled({"limits": {"cpu": 3}}, ON_ONE, "ab"),
    "a pool's GPUs": pooled({"limits": {"gpu": 3}}, ON_ONE, "ab"),
    "a pool's min": pooled({"min": 2}, "aa", ON_ONE),
    "the most of a type": example(
        "max_count",
        "",
        {"w": stacked(2)},
        buying("mm"),
        buying("mn"),
        instance_types=[{"name": "t", "price": 1, "max_count": 1}],
    ),
    "a budget": example(
        "budget",
        "",
        {"w": stacked(2)},
        buying("mm"),
        buying("mn"),
        instance_types=[{"name": "t", "price": 1}],
        policy={"budget": 1},
    ),
}
# The ledger judges one more replica, and leaves these to its callers.
TOTALS = ("replicas", "movable", "max_moves", "max_count", "budget", "pools")


def examples_of(*rules, but=()):
    return {name: each for name, each in EXAMPLES.items() if each.rule in rules and name not in but}


# A rollout starts a replica only where its filters pass, so its occupancy judges what a machine holds.
THROUGHOUT = examples_of(
    *("capacity", "gpu", "host_ports", "max_per_machine", "colocate_with", "separate_from", "caps", "quotas", "own"),
    but=("headroom rounds up", "a separation's key", "a custom filter", "a gang"),
)
AT_THE_END = examples_of("spread", "spot", but=["a closed machine is no domain"]) | {
    name: EXAMPLES[name] for name in ("headroom rounds up", "a gang")
}


def each_example(without=()):
    chosen = {name: each for name, each in EXAMPLES.items() if each.rule not in without}
    return pytest.mark.parametrize(Example._fields, chosen.values(), ids=chosen)


def compiled(fleet, plan):
    problem = compile_fleet(fleet)
    return problem, layout_of(problem, plan)


def verifier_finds(fleet, plan):
    return {violation.rule for violation in verify(fleet, end_state(*compiled(fleet, plan)))}


def ledger_finds(fleet, plan):
    """Take each replica away in turn, and name what bars its return."""
    problem, layout = compiled(fleet, plan)
    ledger, found = Ledger(problem, layout), set()
    for workload, place, devices in layout.replicas():
        ledger.remove(workload, place, devices)
        staying = ledger.guests[place].get(workload, 0) < sum(home == place for home, _ in problem.running[workload])
        found |= {source_of(each).rule for each in ledger.blockers(workload, place, staying=staying)}
        ledger.add(workload, place, devices)
    return found


def rollout_finds(fleet, plan):
    """Stop each replica in turn, and name what bars its start or leaves it without a partner."""
    problem, layout = compiled(fleet, plan)
    occupancy, found = RolloutOccupancy(problem, layout.candidates, Snapshot.of(layout), strict=True), set()
    for replica in itertools.starmap(RolloutReplica, layout.replicas()):
        occupancy.shift(replica, -1)
        if obstacle := occupancy.obstacle(replica):
            found.add(source_of(obstacle).rule)
        for affinity in occupancy.rows[replica.workload].affinities:
            if not occupancy.count(affinity.partners, replica.machine):
                found.add(affinity.rule.source.rule)
        occupancy.shift(replica, 1)
    return found


def exact_model_finds(fleet, plan):
    problem, layout = compiled(fleet, plan)
    empty = Layout(layout.candidates, np.zeros_like(layout.on), *as_columns([]), ())
    region = Region(problem, empty, np.flatnonzero(~problem.is_daemon), np.arange(len(layout.candidates)))
    model = RegionModel(region)
    placed, counts = model.variables.placed, Counter(replica[:2] for replica in layout.replicas())
    for pair in placed.keys() | counts.keys():
        model.model.add(placed[pair].term == counts[pair] if pair in placed else False)
    for released in np.flatnonzero(~layout.on).tolist():
        model.model.add(model.variables.on[released].term == 0)
    return solve(model.model, Clock(300)).status


def core_accepts(fleet, plan):
    problem, layout = compiled(fleet, plan)
    search = LocalSearch(assignment_of(problem, layout), flat_prices(problem), Clock(300), np.random.default_rng(0))
    return search.core.feasible


@each_example()
def test_the_verifier(rule, fleet, kept, broken):
    assert verifier_finds(fleet, kept) == set()
    assert verifier_finds(fleet, broken) == {rule}


@each_example()
def test_the_audit(rule, fleet, kept, broken):
    assert audit(*compiled(fleet, kept)).broken is None
    assert audit(*compiled(fleet, broken)).broken.rule == rule


@each_example(without=TOTALS)
def test_the_ledger(rule, fleet, kept, broken):
    assert ledger_finds(fleet, kept) == set()
    assert ledger_finds(fleet, broken) == {rule}


@pytest.mark.parametrize(Example._fields, THROUGHOUT.values(), ids=THROUGHOUT)
def test_the_rollout(rule, fleet, kept, broken):
    assert rollout_finds(fleet, kept) == set()
    assert rollout_finds(fleet, broken) == {rule}


@pytest.mark.parametrize(Example._fields, AT_THE_END.values(), ids=AT_THE_END)
def test_the_rollout_may_pass_through_what_only_the_end_forbids(rule, fleet, kept, broken):
    assert rollout_finds(fleet, broken) == set()


# The core is given its machines and its replicas, and is told which of those may not move.
@each_example(without=("replicas", "movable", "max_count", "budget", "pools"))
def test_the_compiled_core(rule, fleet, kept, broken):
    assert core_accepts(fleet, kept)
    assert not core_accepts(fleet, broken)


@each_example()
def test_the_exact_model(rule, fleet, kept, broken):
    assert exact_model_finds(fleet, kept) == "optimal"
    assert exact_model_finds(fleet, broken) == "infeasible"


@pytest.mark.parametrize(("cpu", "fits"), [(1, True), (0.5, False)])
def test_the_ledger_says_whether_a_machine_has_room_for_its_daemons(cpu, fits):
    fleet = fleet_of({"a": has(cpu=cpu) | {"price": 1}}, {"d": AGENT})
    assert Ledger(*compiled(fleet, plan_of({}, release=["a"]))).switch_on(0) == fits


def test_every_rule_and_primitive_has_an_example():
    fleets = [compile_fleet(each.fleet).fleet for each in EXAMPLES.values()]
    made = {rule.__name__: {type(each) for fleet in fleets for each in rule(fleet)} for rule in RULES}
    # No placement breaks a preference, and none keeps `survive` without its fallbacks. Only a command adds a Keep.
    assert {name for name, kinds in made.items() if not kinds} == {"compile_preferences", "compile_survival"}
    assert set(Primitive.__args__).difference(*made.values()) == {Keep, MachinePreference, SoftSeparation, Survival}
