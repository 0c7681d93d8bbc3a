import inspect
from fractions import Fraction
from typing import get_args

import pytest

from fleetplan.fleet.resolve.fleet import resolve_fleet, warnings_of
from fleetplan.operations.plan.plan import plan
from fleetplan_models.edits.edit import Edit
from fleetplan_models.edits.stock import offer_facts
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from support.shorthand import fleet_of

TYPE = {"name": "t", "zones": ["x", "y"], "allocatable": {"cpu": 4}, "price": 2, "spot_price": 1, "arch": "arm64"}
STOCK = fleet_of(
    {
        "web": {"count": 2, "instance_type": "t", "zone": "x", "labels": {"rack": "r1"}},
        "cheap": {"instance_type": "t", "zone": "y", "market": "spot"},
        "big": {
            "allocatable": {"memory": "64G"},
            "gpus": {"count": 2, "model": "A10"},
            "price_per_month": 730,
            "mesh_tags": ["ssd", "fast"],
            "provider_spec": {"tier": "gold", "disks": 2},
            "keep": True,
        },
    },
    {},
    instance_types=[TYPE],
)


def prices(fleet):
    return {
        machine.name or (machine.zone, machine.market): machine.price for machine in resolve_fleet(fleet).candidates
    }


def workload(fleet, name):
    return next(each for each in resolve_fleet(fleet).workloads if each.name == name)


def test_every_edit_of_a_file_is_a_method():
    assert [name for name in Edit.model_fields if not callable(getattr(Fleet, name, None))] == []


def test_an_edit_leaves_its_fleet_as_it_was(saas):
    before = saas.model_dump()
    edited = saas.lose(zone="eu-a").scale_requests(by=2).reprice(by=3).drain(name="b-2").set_policy(budget=9)
    assert saas.model_dump() == before != edited.model_dump()


@pytest.mark.parametrize(
    ("where", "lost"),
    [
        ({"name": "web"}, {"web-1", "web-2"}),
        ({"name": ["web-2", "b*"]}, {"web-2", "big"}),
        ({"arch": "arm64"}, {"web-1", "web-2", "cheap"}),
        ({"arch": "arm64", "first": 1}, {"web-1"}),
        ({"instance_type": "t", "zone": "y"}, {"cheap"}),
        ({"market": "spot"}, {"cheap"}),
        ({"price": 1}, {"cheap"}),
        ({"labels": {"rack": "r1"}}, {"web-1", "web-2"}),
        ({"mesh_tags": "ssd"}, {"big"}),
        ({"allocatable": {"memory_mb": 65536}}, {"big"}),
        ({"gpus": {"model": "A10"}}, {"big"}),
        ({"gpus": {"count": 2}}, {"big"}),
        ({"provider_spec": {"tier": "gold", "disks": 2}}, {"big"}),
        ({"keep": True}, {"big"}),
    ],
)
def test_machines_are_chosen_by_any_field(where, lost):
    assert resolve_fleet(STOCK).machine_index.keys() - resolve_fleet(STOCK.lose(**where)).machine_index.keys() == lost


def test_what_is_lost_is_not_on_sale_either():
    assert prices(STOCK.lose(zone="x")) == {"cheap": 1, "big": 1, ("y", "on-demand"): 2, ("y", "spot"): 1}
    assert ("x", "spot") in prices(STOCK.lose(zone="x", offers=False))
    assert ("x", "spot") in prices(STOCK.lose(name="web"))
    assert {key[1] for key in prices(STOCK.lose(market="spot")) if isinstance(key, tuple)} == {"on-demand"}


def test_drained_machines_keep_their_price_when_their_type_leaves_the_market():
    assert prices(STOCK.drain(instance_type="t")) == {"web-1": 2, "web-2": 2, "cheap": 1, "big": 1}


def test_lost_machines_take_their_replicas_and_devices():
    gpu = {"gpus": {"count": 2}}
    train = {"replicas": 2, "requests": {"gpu": 1}, "running": "ab", "running_devices": [[0], [1]]}
    left = fleet_of({"a": gpu, "b": gpu}, {"w": train}).lose(name="a").workloads[0]
    assert (left.running, left.running_devices) == (("b",), ((1,),))


@pytest.mark.parametrize("needs", [{"required": {"nodes": ["a"]}}, {"requests": {"licences": 1}}])
def test_losing_the_only_machine_that_will_do_is_infeasible(needs):
    fleet = fleet_of({"a": {"allocatable": {"licences": 1}}, "b": {"allocatable": {"cpu": 1}}}, {"w": needs})
    assert plan(fleet.lose(name="a")).status == "infeasible"


def test_a_drain_empties_machines_but_for_their_daemons():
    agent = {"replicas": "every", "required": {"tolerates": ["no-job"]}}
    fleet = fleet_of({"a": {"taints": ["no-job"]}, "b": {}}, {"w": {"archetype": "server", "running": "a"}, "d": agent})
    drained = fleet.drain(name="a")
    assert plan(drained).placement == {"w": ("b",), "d": ("a", "b")}
    assert "no-job" in drained.machines[0].taints


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ({"name": "web-1", "by": 1.1}, {"web-1": Fraction(22, 10)}),
        ({"name": "big", "by": 3}, {"big": 3}),
        ({"name": "big", "to": 5}, {"big": 5}),
        ({"market": "spot", "by": 0.5}, {"cheap": 0.5, ("x", "spot"): 0.5, ("y", "spot"): 0.5}),
        ({"zone": "x", "to": 3, "offers": False}, {"web-1": 3, "web-2": 3}),
        ({"zone": "x", "by": 2}, {"web-1": 4, "web-2": 4, ("x", "on-demand"): 4, ("x", "spot"): 2}),
        ({"by": 10}, {key: 10 * price for key, price in prices(STOCK).items()}),
    ],
)
def test_reprice(edit, changed):
    assert prices(STOCK.reprice(**edit)) == prices(STOCK) | changed


def test_replicas_scale_upwards_and_spare_daemons_and_appliances():
    kinds = {
        "plain": {"replicas": 10},
        "ranged": {"required": {"replicas": {"min": 1, "max": 20}}},
        "daemon": {"replicas": "every"},
        "box": {"archetype": "appliance"},
    }
    scaled = resolve_fleet(fleet_of("a", kinds).scale_replicas(by=1.1)).workloads
    assert [(each.low, each.high, each.daemon) for each in scaled] == [
        (11, 11, False),
        (2, 22, False),
        (0, 0, True),
        (1, 1, False),
    ]


def test_requests_scale_in_every_spelling():
    spelt = {
        "w": {"requests": {"cpu": "333m", "memory": "1G", "disk": "1G", "gpu": 0.25}},
        "v": {"required": {"cpu_millis": 100, "memory_mb": 10}},
    }
    fleet = fleet_of({"a": {"gpus": {"count": 1}}}, spelt)
    assert workload(fleet.scale_requests(by=1.5), "w").requests == {
        "cpu": 500,
        "memory": 1536,
        "disk": 1024,
        "gpu": 250,
    }
    assert workload(fleet.scale_requests(by=1.5), "v").requests == {"cpu": 150, "memory": 15}
    assert workload(fleet.scale_requests(name="w", resources="gpu", by=5), "w").requests["gpu"] == 2000


def test_a_dropped_workload_is_no_longer_named():
    budgets = [{"workloads": ["u", "v"], "max_unavailable": 1}, {"workloads": ["v"], "max_unavailable": 1}]
    fleet = fleet_of("a", {"u": {"separate_from": ["v"]}, "v": {}}, disruption_budgets=budgets)
    left = resolve_fleet(fleet.drop_workloads(name="v")).spec
    assert [(each.name, each.separate_from) for each in left.workloads] == [("u", ())]
    assert [budget.workloads for budget in left.disruption_budgets] == [("u",)]


def test_layers_commitments_and_the_policy(saas):
    fleet = saas.set_constraints(constraints="cpu=2").set_constraints(service="app", constraints="mem=8G")
    assert workload(fleet, "api").layers.constraints == {"cpu": "2", "mem": "8G"}
    fleet = fleet.set_constraints(workload="api", provider_constraints="zone=eu-a")
    assert workload(fleet, "api").layers.constraints == {"zone": "eu-a"}
    fleet = saas.add_commitment(instance_type="std-4", count=1, price=0.1)
    fleet = fleet.add_commitment(provider="nimbus", spend=1, discount=0.5)
    assert fleet.change_commitments(instance_type="std-4", set={"count": 3}).commitments[0].count == 3
    assert fleet.drop_commitments(provider="nimbus").commitments == fleet.commitments[:1]
    policy = saas.set_policy(budget=2).set_policy(survive="zone", unset=["goals"]).policy
    assert (policy.budget, policy.survive, policy.goals) == (2, "zone", ())


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("lose", {}, "chooses no machine"),
        ("lose", {"zon": "eu-a"}, "zon: unknown key; did you mean 'zone'"),
        ("lose", {"zone": ["eu-a", "eu_b"]}, "no machine has 'eu_b'; did you mean 'eu-b'"),
        ("drain", {"zone": "eu-a", "name": "b-1"}, "no machine has that name and zone"),
        ("lose", {"zone": "eu-c", "first": 2}, "only 1 match"),
        ("reprice", {}, "either by"),
        ("change_pools", {"set": {"max": 1}}, "there is no pool"),
        ("reprice", {"by": float("nan")}, "finite"),
        ("scale_replicas", {"service": "ap", "by": 2}, "did you mean 'app'"),
        ("scale_replicas", {"by": 10**9}, "2000000"),
        ("scale_requests", {"resources": "gpu", "by": 2}, "none of these workloads requests gpu"),
        ("drop_workloads", {"quorum": True, "name": "api"}, "matches nothing"),
        ("change_workloads", {"set": {"spt": True}}, "set.spt: unknown key; did you mean 'spot'"),
        ("change_machines", {"name": "a"}, "changes nothing"),
        ("change_instance_types", {"name": "big", "set": {"max_count": 1}}, "no instance type has 'big'"),
        ("set_constraints", {"service": "dta"}, "did you mean 'data'"),
        ("drop_commitments", {}, "there is no commitment"),
        ("add_commitment", {"provider": "nimbus", "spend": 1}, "discount"),
        ("set_policy", {"unset": ["budgt"]}, "did you mean 'budget'"),
    ],
)
def test_a_wrong_edit_names_its_mistake(saas, method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(saas, method)(**arguments)


@pytest.mark.parametrize("name", Edit.model_fields)
def test_a_method_spells_out_the_keys_of_its_edit(name):
    change, _ = get_args(Edit.model_fields[name].annotation)
    _, *keywords = inspect.signature(getattr(Fleet, name)).parameters.values()
    assert {each.name for each in keywords if each.kind is each.KEYWORD_ONLY} == change.model_fields.keys()
    if hasattr(change, "criteria"):
        assert [each.name for each in keywords if each.annotation is each.empty] == []


def test_a_fleets_own_edit_applies_to_what_it_does_match():
    edits = [
        {"change_workloads": {"name": ["gone", "w"], "set": {"movable": False}}},
        {"change_machines": {"labels": {"rack": ["r1", "r9"]}, "first": 2, "set": {"keep": True}}},
        {"change_machines": {"labels": {"rack": "r9"}, "set": {"down": True}}},
        {"scale_replicas": {"name": "d", "by": 2}},
        {"scale_requests": {"resources": ["cpu", "disk"], "by": 2}},
        {"reprice": {"by": 2}},
    ]
    machines = {"a": {"labels": {"rack": "r1"}}, "b": {}}
    fleet = fleet_of(machines, {"w": {"requests": {"cpu": 1}}, "v": {}, "d": {"replicas": "every"}}, edits=edits)
    assert [(each.keep, each.down) for each in resolve_fleet(fleet).machines] == [(True, False), (False, False)]
    assert (workload(fleet, "w").movable, workload(fleet, "v").movable) == (False, True)
    assert workload(fleet, "w").requests == {"cpu": 2000}
    assert sum(each.field.startswith("edits") for each in warnings_of(fleet)) == 7


def test_a_method_comes_after_the_fleets_own_edits():
    fleet = fleet_of("a", {}, edits=[{"add_workload": {"name": "w", "replicas": 2}}])
    assert workload(fleet.scale_replicas(name="w", by=2), "w").low == 4


@pytest.mark.parametrize(
    ("which", "counts"),
    [
        ({}, [2, 3, 1]),
        ({"name": "*"}, [2, 3, 1]),
        ({"name": ["etcd", "zk"]}, [1, 6, 2]),
        ({"quorum": True}, [1, 6, 1]),
    ],
)
def test_a_quorum_scales_only_if_it_is_named(which, counts):
    workloads = {"web": {}, "etcd": {"replicas": 3, "quorum": True}, "zk": {}}
    fleet = fleet_of("a", workloads, sets=[{"name": "s", "workloads": ["zk"], "quorum": True}])
    assert [each.low for each in resolve_fleet(fleet.scale_replicas(by=2, **which)).workloads] == counts


def test_what_is_said_of_a_replica_goes_with_it():
    fleet = fleet_of("ab", {"w": {"replicas": 2, "running": "ab", "unready": ["a"], "replica_names": ["w-0", "w-1"]}})
    left = workload(fleet.lose(name="a"), "w").spec
    assert (left.running, left.unready, left.replica_names) == (("b",), (), ("w-1",))
    moved = workload(fleet.change_workloads(set={"running": ["b"]}), "w").spec
    assert (moved.unready, moved.replica_names) == ((), ())


def test_a_dropped_workload_leaves_its_set_and_its_flows():
    sets, traffic = [{"name": "s", "workloads": ["u", "v"]}], [{"between": ["u", "v"], "amount": 1}]
    left = resolve_fleet(fleet_of("a", "uv", sets=sets, traffic=traffic).drop_workloads(name="v")).spec
    assert (left.sets[0].workloads, left.traffic) == (("u",), ())


ZONAL = TYPE | {"zone_prices": {"y": {"price": 3, "region": "north"}}}
POOLED = fleet_of(
    {"a": {"instance_type": "t", "zone": "y", "pool": "p"}},
    {},
    instance_types=[ZONAL],
    pools=[{"name": "p", "min": 1, "labels": {"role": "apps"}}, {"name": "q", "markets": ["spot"]}],
)


def on_sale(fleet):
    return {(offer.pool, offer.zone, offer.market): offer.price for offer in resolve_fleet(fleet).offers}


def test_edits_see_the_offers_that_the_planner_sees():
    seen = {(offer.pool, offer.zone, offer.market): facts["price"] for offer, facts in offer_facts(POOLED).items()}
    assert seen == on_sale(POOLED)


@pytest.mark.parametrize(
    ("which", "gone"),
    [
        ({"pool": "p"}, lambda pool, zone, market: pool == "p"),
        ({"labels": {"role": "apps"}, "zone": "x"}, lambda pool, zone, market: (pool, zone) == ("p", "x")),
        ({"region": "north"}, lambda pool, zone, market: zone == "y"),
        ({"zone": "x", "market": "spot"}, lambda pool, zone, market: (zone, market) == ("x", "spot")),
    ],
)
def test_offers_are_withdrawn_by_pool_zone_and_market(which, gone):
    assert on_sale(POOLED.lose(**which)) == {key: price for key, price in on_sale(POOLED).items() if not gone(*key)}


def test_a_pool_that_is_lost_need_not_keep_its_minimum():
    assert POOLED.lose(pool="p").pools[0].min == 0
    assert POOLED.lose(name="a").pools[0].min == 1


def test_prices_by_zone_are_repriced_too():
    dearer = POOLED.reprice(by=2)
    assert on_sale(dearer) == {key: 2 * price for key, price in on_sale(POOLED).items()}
    assert prices(dearer)["a"] == 6
    with pytest.raises(InputError, match="one price in all its pools"):
        POOLED.reprice(pool="q", by=2)


def test_pools_are_added_and_changed():
    pools = POOLED.add_pool(name="r", max=2).change_pools(name=["p", "r"], set={"max": 9}).pools
    assert [pool.max for pool in pools] == [9, None, 9]
