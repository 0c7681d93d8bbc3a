import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app
from fleetplan.operations.whatif.drill import drill
from fleetplan.problem.audit import audit
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.construct.first_layout import first_layout
from fleetplan.solve.survive.symmetry import CanonicalForm, Symmetry
from fleetplan.verifier import verify
from fleetplan_models.errors import InputError
from support.random_fleets import random_fleet
from support.shorthand import fleet_of, plan_of

ONE = {"requests": {"cpu": 1}, "max_per_machine": "any"}


def sized(**cpus):
    return {name: {"allocatable": {"cpu": cpu}} for name, cpu in cpus.items()}


def losing_a(machines, workloads, **rest):
    return drill(fleet_of(machines, workloads, **rest)).losses[0]


def fates(loss):
    return {effect.workload: (effect.fate, effect.rule) for effect in loss.effects}


def test_replaced_degraded_and_lost():
    loss = losing_a(
        sized(a=9, b=3),
        {
            "fits": {**ONE, "running": "a"},
            "half": {"replicas": 2, "running": "ab"},
            "large": {"requests": {"cpu": 4}, "running": "a"},
            "agent": {"replicas": "every"},
        },
    )
    assert fates(loss) == {
        "fits": ("replaced", None),
        "half": ("degraded", "max_per_machine"),
        "large": ("lost", "capacity"),
    }
    assert loss.effects[0].machines == ("b",)
    assert loss.effects[2].cause == "of 1 machine left, it is blocked by capacity (cpu) on 1"
    assert not loss.survived


@pytest.mark.parametrize(
    ("first", "second", "survived"),
    [({"priority": 5}, {}, False), ({"priority": 5, "essential": False}, {}, False), ({}, {"essential": False}, True)],
)
def test_the_last_room_goes_by_priority_and_then_to_the_essential(first, second, survived):
    workloads = {
        "second": {"requests": {"cpu": 2}, "running": "a", **second},
        "first": {**ONE, "running": "a", **first},
    }
    loss = losing_a(sized(a=3, b=2), workloads)
    assert [(effect.workload, effect.fate) for effect in loss.effects] == [("first", "replaced"), ("second", "lost")]
    assert loss.survived == survived


def test_minimums_come_before_optional_replicas():
    ranged = {**ONE, "replicas": {"min": 1, "max": 2}, "priority": 9, "running": "aa"}
    loss = losing_a(sized(a=3, b=2), {"ranged": ranged, "plain": {**ONE, "running": "a"}})
    assert (loss.workloads("degraded"), loss.workloads("replaced"), loss.survived) == (("ranged",), ("plain",), True)


@pytest.mark.parametrize(
    ("fatal", "rule"), [({"on_failure": "drop"}, "on_failure"), ({"max_restarts_per_hour": 0}, "max_restarts_per_hour")]
)
def test_losing_an_essential_workload_for_good_ends_its_service_and_frees_its_room(fatal, rule):
    workloads = {
        "core": {"service": "s", "running": "a", **fatal},
        "mate": {**ONE, "service": "s", "running": "b"},
        "other": {**ONE, "running": "a"},
    }
    a, b = drill(fleet_of(sized(a=2, b=1), workloads, services={"s": {}})).losses
    assert fates(a) == {"core": ("lost", rule), "mate": ("lost", "essential"), "other": ("replaced", None)}
    assert (a.services_ended, a.survived) == (("s",), False)
    assert (fates(b), b.survived) == ({"mate": ("replaced", None)}, True)


@pytest.mark.parametrize(
    ("core", "fate"), [({"essential": False, "running": "a"}, "lost"), ({"replicas": 2, "running": "ab"}, "degraded")]
)
def test_a_drop_that_is_not_the_end_of_an_essential_workload_spares_the_service(core, fate):
    workloads = {"core": {"service": "s", "on_failure": "drop", **core}, "mate": {"service": "s", "running": "b"}}
    loss = losing_a("abc", workloads, services={"s": {}})
    assert (fates(loss), loss.services_ended, loss.survived) == ({"core": (fate, "on_failure")}, (), True)


def test_a_quorum_falls_though_it_is_replaced():
    machines = {name: {"zone": zone} for name, zone in zip("abcde", "xxyzz", strict=True)}
    result = drill(fleet_of(machines, {"db": {"replicas": 3, "quorum": True, "running": "abc"}}), "zone")
    assert [(loss.quorums_fallen, loss.survived) for loss in result.losses] == [
        (("db",), False),
        ((), True),
        ((), True),
    ]
    assert result.losses[0].workloads("replaced") == ("db",)


def test_partners_come_back_together():
    workloads = {"cache": {**ONE, "running": "a"}, "app": {**ONE, "colocate_with": ["cache"], "running": "a"}}
    assert {effect.machines for effect in losing_a(sized(a=2, b=1, c=2), workloads).effects} == {("c",)}


def test_equivalent_losses_are_solved_once():
    machines = sized(a=2, b=2, c=3, d=0, e=0)
    result = drill(fleet_of(machines, {"w": {**ONE, "replicas": 5, "running": "abccc"}}))
    assert (result.solved, [loss.same_as for loss in result.losses]) == (3, [None, "a", None, None, "d"])
    assert [loss.effects[0].machines for loss in result.losses[:2]] == [("b",), ("a",)]


def test_every_answer_passes_the_verifier_and_sharing_changes_none(monkeypatch):
    seen = Counter()
    for seed in range(300):
        fleet = random_fleet(seed, survive=True, purchases=seed % 2)
        key, problem = fleet.policy.survive, compile_fleet(fleet)
        layout = first_layout(problem, Clock(60))
        if audit(problem, layout).broken:
            continue
        found = end_state(problem, layout)
        result = drill(fleet, key, plan=found)
        with monkeypatch.context() as patch:
            patch.setattr(Symmetry, "of", lambda _, machines: CanonicalForm(tuple(machines), machines))
            assert [each.survived for each in drill(fleet, key, plan=found).losses] == [
                each.survived for each in result.losses
            ]
        for loss in (each for each in result.losses if each.survived):
            fallbacks = {loss.domain: {effect.workload: effect.machines for effect in loss.effects}}
            faults = verify(fleet, found.model_copy(update={"fallbacks": fallbacks}))
            assert [each for each in faults if f"losing {key} {loss.domain}:" in each.message] == [], seed
            seen["replacements"] += sum(len(effect.machines) for effect in loss.effects)
        seen["shared"] += len(result.losses) - result.solved
    assert seen["replacements"] > 40 and seen["shared"] > 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"lose": "rak"}, "did you mean 'rack'"),
        ({"lose": "rack"}, "missing from b"),
        ({"plan": plan_of({"w": "z"})}, "does not fit this fleet"),
        ({"plan": plan_of({}, status="infeasible")}, "no end state"),
        ({"time_limit": -1}, "above 0"),
    ],
)
def test_a_drill_that_cannot_be_run(arguments, message):
    with pytest.raises(InputError, match=message):
        drill(fleet_of({"a": {"labels": {"rack": "r"}}, "b": {}}, {"w": {"running": "a"}}), **arguments)


@pytest.mark.parametrize(
    ("workload", "flags", "status", "words"),
    [
        ({"running": ["a"]}, [], 0, "survives the loss of any one machine"),
        ({"running": ["a"], "required": {"nodes": ["a"]}}, [], 1, "[red] (0 of 1): of 1 machine left"),
        ({"running": ["a"]}, ["--json"], 0, '"survived":true'),
        ({"running": ["a"]}, ["--time-limit", "1e-9"], 3, "Not tried: a, b"),
        ({}, [], 2, "nothing is running"),
    ],
)
def test_the_command(tmp_path, workload, flags, status, words):
    path = tmp_path / "fleet.json"
    path.write_text(
        json.dumps({"machines": [{"name": "a"}, {"name": "b"}], "workloads": [{"name": "[red]", **workload}]})
    )
    result = CliRunner().invoke(app, ["drill", str(path), *flags], catch_exceptions=False)
    assert (result.exit_code, words in result.output) == (status, True), result.output


def survived(result):
    return {loss.domain: loss.survived for loss in result.losses}


VOTERS = {name: {"zone": zone, "sovereign_group": "prod"} for name, zone in zip("abc", "xxy", strict=True)}


def test_voters_are_a_quorum():
    fleet = fleet_of(VOTERS | {"d": {"zone": "z"}}, {"w": {"running": "c"}})
    assert [loss.quorums_fallen for loss in drill(fleet, "zone").losses] == [("prod",), (), ()]
    assert drill(fleet).survived
    assert survived(drill(fleet.change_machines(name="a", set={"down": True}))) == {"b": False, "c": False, "d": True}


def test_what_is_essential_and_not_up_fails_the_drill():
    workloads = {
        "w": {"running": "a"},
        "absent": {},
        "sick": {"running": "a", "unready": ["a"]},
        "stranded": {"running": "c"},
        "minority": {"replicas": 3, "quorum": True, "running": "abc", "unready": ["b"]},
        "spare": {"essential": False},
        "idle": {"replicas": {"min": 0, "max": 1}},
    }
    result = drill(fleet_of({"a": {}, "b": {}, "c": {"down": True}}, workloads))
    assert [cause.workload for cause in result.standing] == ["absent", "sick", "stranded", "minority"]
    assert (result.failed, result.survived) == (True, False)


def test_a_workload_that_is_short_must_still_regain_its_minimum():
    short = {"w": {"replicas": 3, "running": "ab"}}
    assert survived(drill(fleet_of("abc", short))) == {"a": False, "b": False, "c": True}
    assert drill(fleet_of("abcd", short)).survived


def test_a_quorum_counts_only_ready_replicas_even_after_a_move():
    fleet = fleet_of("abcde", {"db": {"replicas": 3, "quorum": True, "running": "abc", "unready": ["c"]}})
    assert survived(drill(fleet)) == {"a": False, "b": False, "c": True, "d": True, "e": True}
    assert survived(drill(fleet, plan=plan_of({"db": "abd"}))) == survived(drill(fleet))


@pytest.mark.parametrize(("quorum", "fatal"), [(True, {"x"}), (False, set())])
def test_a_set_is_one_thing(quorum, fatal):
    machines = {name: {"zone": zone} for name, zone in zip("abc", "xxy", strict=True)}
    members = {f"zk-{name}": {"required": {"zones": [at["zone"]]}, "running": name} for name, at in machines.items()}
    result = drill(
        fleet_of(machines, members, sets=[{"name": "zk", "workloads": list(members), "quorum": quorum}]), "zone"
    )
    assert {loss.domain for loss in result.losses if not loss.survived} == fatal
    (effect,) = result.losses[1].effects
    assert (effect.workload, effect.fate, effect.before, effect.after) == ("zk", "degraded", 3, 2)


@pytest.mark.parametrize(("count_tainted", "fate"), [(True, ("degraded", "spread")), (False, ("replaced", None))])
def test_a_spread_that_binds_starts_binds_replacements(count_tainted, fate):
    spread = [{"over": "zone", "max_skew_at_start": 1, "count_tainted": count_tainted}]
    web = {"replicas": 6, "max_per_machine": "any", "spread": spread, "running": "aabbcc"}
    loss = drill(fleet_of({name: {"zone": name} for name in "abc"}, {"web": web}), "zone").losses[0]
    assert fates(loss) == {"web": fate}


def test_pools_are_lost_and_are_named_where_they_could_help():
    machines = {
        name: {"allocatable": {"cpu": 1}, "pool": pool} for name, pool in zip("abc", ["p", "q", None], strict=True)
    }
    on_offer = [{"name": "t", "allocatable": {"cpu": 1}, "price": 1}]
    pools = [{"name": "p"}, {"name": "q", "max": 1}]
    fleet = fleet_of(machines, {"w": {**ONE, "replicas": 3, "running": "abc"}}, instance_types=on_offer, pools=pools)
    assert {loss.domain: loss.effects[0].pools for loss in drill(fleet, "pool").losses} == {"p": None, "q": ("p",)}
