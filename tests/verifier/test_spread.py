import pytest

from fleetplan.verifier import measure_goals
from support.shorthand import broken, fleet_of, plan_of

ANY = {"replicas": {"min": 0, "max": 9}, "max_per_machine": "any"}
TWO_ZONES = {"a": {"zone": "1"}, "b": {"zone": "2"}}
SKEW = {"over": "zone", "max_skew": 1}
TAINTS = {"cordon": "repels-new"}


def assert_excess(excess, machines, spread, homes, *, workload=None, others=None, plan=None, **rest):
    """A soft spread costs its excess, and the same spread held hard is broken just if there is any."""
    others, plan = others or {}, plan or {}
    placement = {"w": homes} | {name: where for name, (_, where) in others.items()}
    for soft in (True, False):
        own = ANY | (workload or {}) | {"spread": [spread | {"soft": soft, "weight": 2}]}
        fleet = fleet_of(machines, {"w": own} | {name: fields for name, (fields, _) in others.items()}, **rest)
        assert measure_goals(fleet, plan_of(placement, **plan))["preferences"] == 2 * excess * soft
        assert broken(fleet, placement, **plan) == ({"spread"} if excess and not soft else set())


@pytest.mark.parametrize(
    ("asks", "homes", "excess"),
    [
        ({"max_skew": 1}, "aab", 0),
        ({"max_skew": 1}, "aaab", 1),
        ({"max_skew": 1}, "aaa", 2),
        ({"max_skew": 0}, "", 0),
        ({"max_per_domain": 2}, "aabb", 0),
        ({"max_per_domain": 1}, "aaabb", 3),
        ({"min_domains": 2}, "ab", 0),
        ({"min_domains": 2}, "aa", 1),
        ({"min_domains": 2}, "", 2),
        ({"max_skew": 1}, "abdd", 2),
        ({"max_skew": 1, "max_per_domain": 1, "min_domains": 2}, "aad", 4),
    ],
)
def test_the_parts_of_the_excess_add_up(asks, homes, excess):
    assert_excess(excess, TWO_ZONES | {"d": {}}, {"over": "zone"} | asks, homes)


@pytest.mark.parametrize(
    ("taint", "count_tainted", "running", "excess"),
    [
        ("public-ip", False, "", 1),
        ("no-job", False, "", 0),
        ("no-job", False, "c", 0),
        ("no-job", True, "", 1),
        ("cordon", False, "", 0),
        ("cordon", False, "c", 0),
        ("cordon", True, "", 1),
    ],
)
def test_which_tainted_machines_give_a_domain(taint, count_tainted, running, excess):
    machines = TWO_ZONES | {"c": {"zone": "3", "taints": [taint]}}
    spread = SKEW | {"count_tainted": count_tainted}
    assert_excess(excess, machines, spread, "aabb", workload={"running": running}, taints=TAINTS)


def test_count_tainted_excuses_no_other_filter():
    machines = TWO_ZONES | {"c": {"zone": "3", "taints": ["no-job"], "market": "spot"}}
    assert_excess(0, machines, SKEW | {"count_tainted": True}, "aabb")


def test_a_released_machine_and_an_offer_give_domains():
    assert_excess(1, TWO_ZONES | {"c": {"zone": "3", "price": 1}}, SKEW, "aabb", plan={"release": ["c"]})
    sold_out = {"name": "t", "price": 1, "zones": ["3"], "max_count": 0}
    assert_excess(1, TWO_ZONES, SKEW, "aabb", instance_types=[sold_out])
    assert_excess(0, TWO_ZONES, SKEW, "aabb", instance_types=[sold_out | {"taints": ["no-job"]}])


def test_spread_over_machines_counts_those_bought_and_not_those_on_offer():
    spread, types = {"over": "machine", "max_skew": 1}, [{"name": "t", "price": 1}]
    bought = {"buy": [{"name": "n", "instance_type": "t"}]}
    assert_excess(0, "ab", spread, "aabb", instance_types=types)
    assert_excess(1, "ab", spread, "aabb", plan=bought, instance_types=types)
    assert_excess(0, "ab", spread, "aabbn", plan=bought, instance_types=types)


def test_a_selector_counts_other_workloads_on_eligible_machines_only():
    machines = TWO_ZONES | {"c": {"zone": "1", "taints": ["no-job"]}}
    spread, other = SKEW | {"selector": {}}, ANY | {"archetype": "server"}
    assert_excess(1, machines, spread, "a", others={"x": (other, "a")})
    assert_excess(0, machines, spread, "a", others={"x": (other, "c")})
    assert_excess(0, machines, spread, "aa", others={"x": (other, "b")})
    daemon = {"replicas": "every", "required": {"nodes": ["a"]}}
    assert_excess(0, machines, spread, "a", others={"d": (daemon, "a")})
