from pathlib import Path

import pytest

from fleetplan.explainer.explain import explain
from fleetplan.operations.plan.plan import plan
from fleetplan.solve.admission.admit import admit
from fleetplan.solve.admission.batch import admit_batch
from fleetplan.verifier import verify
from fleetplan_models.custom import PluginError, ReadsPlacementError, custom_filter, custom_limit, sorter
from support.shorthand import fleet_of, plan_of

BUILDS = {name: {"category": "build"} for name in "xyz"}
PLUGIN = """
from fleetplan_models.custom import custom_filter

@custom_filter
def not_a(workload, machine, context):
    return {}
"""


@custom_filter("no-lease", applies_to=lambda workload: workload.name == "w")
def no_lease(workload, machine, context):
    return context.blocked("lease held") if machine.name in context.store else context.ok()


@custom_filter
def two_builds(workload, machine, context):
    busy = context.count(lambda each: each.spec.category == "build")
    return context.blocked(f"{busy} builds") if busy >= 2 else context.ok()


@custom_limit(ceiling=3)
def power(workload):
    return 2


def test_a_filter_binds_explain_admit_plan_and_verify():
    fleet = fleet_of("ab", {"w": {}, "other": {"required": {"nodes": ["a"]}}}).with_rules(no_lease, store={"a"})
    (verdict,) = explain(fleet, "w").machines["a"]
    assert (verdict.rule, verdict.reason, verdict.retry) == ("no-lease", "lease held", "on-change")
    assert admit(fleet, "w").machines == plan(fleet).placement["w"] == ("b",)
    assert [each.rule for each in verify(fleet, plan_of({"w": "a", "other": "a"}))] == ["no-lease"]


def test_the_store_is_read_afresh_by_each_call():
    leases = {"a"}
    fleet = fleet_of("ab", "w").with_rules(no_lease, store=leases)
    assert admit(fleet, "w").machines == plan(fleet).placement["w"] == ("b",)
    leases ^= {"a", "b"}
    assert admit(fleet, "w").machines == plan(fleet).placement["w"] == ("a",)


def test_a_conflict_names_the_rule_of_a_plugin():
    found = plan(fleet_of("a", "w").with_rules(no_lease, store={"a"}))
    assert ("no-lease", "rules.no-lease") in {(cause.rule, cause.field) for cause in found.conflict}


def test_a_limit_binds_admit_plan_and_verify():
    fleet = fleet_of("ab", {"u": {"running": "a"}, "w": {}}).with_rules(power)
    assert admit(fleet, "w").machines == plan(fleet).placement["w"] == ("b",)
    assert [each.rule for each in verify(fleet, plan_of({"u": "a", "w": "a"}))] == ["power"]


def test_a_counting_filter_sees_peers_chosen_and_running():
    fleet = fleet_of("a", BUILDS | {"x": {"category": "build", "running": "a"}}).with_rules(two_builds)
    answers = admit_batch(fleet, ["z", "y"])
    assert [(name, each.status) for name, each in answers.items()] == [("z", "admitted"), ("y", "refused")]
    assert answers["y"].candidates["a"][0].reason == "2 builds"


def test_the_context_tells_the_batch_from_what_runs():
    seen = []

    @custom_filter(applies_to=lambda workload: workload.name == "z")
    def spy(workload, machine, context):
        names = [[each.workload.name for each in placed] for placed in (context.batch, context.running)]
        seen.append((*names, [each.name for each in context.guests(machine)]))
        return True

    admit_batch(fleet_of("a", BUILDS | {"x": {"running": "a"}}).with_rules(spy), ["y", "z"])
    assert seen == [(["y"], ["x"], ["x", "y"])]


@pytest.mark.parametrize("call", [plan, lambda fleet: verify(fleet, plan_of(dict.fromkeys(BUILDS, "a")))])
def test_a_filter_that_reads_the_batch_is_refused_by_name_for_a_whole_plan(call):
    with pytest.raises(ReadsPlacementError, match="two_builds"):
        call(fleet_of("a", BUILDS).with_rules(two_builds))


def test_the_first_sorter_decides_and_later_ones_break_ties():
    emptiest = sorter(lambda workload, machine, context: len(context.guests(machine)))
    last = sorter("last")(lambda workload, machine, context: -ord(machine.name))
    fleet = fleet_of("abc", {"u": {"running": "c"}, "w": {"replicas": 3}}).with_rules(emptiest, last)
    assert admit(fleet, "w").machines == ("b", "a", "c")


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        (custom_filter("bad")(lambda *_: 1 / 0), "bad raised ZeroDivisionError"),
        (custom_filter("bad")(lambda *_: None), "bad returned None"),
        (custom_filter("bad", applies_to=lambda workload: workload.nope)(lambda *_: True), "bad raised AttributeError"),
        (custom_limit("bad", ceiling=1)(lambda _: 0.5), "bad gave w the weight 0.5"),
        (sorter("bad")(lambda *_: {}["key"]), "bad raised KeyError"),
        (len, "is not a rule"),
    ],
)
def test_a_faulty_rule_is_reported_by_name(rule, says):
    with pytest.raises(PluginError, match=says):
        admit(fleet_of("ab", "w").with_rules(rule), "w")


@pytest.mark.parametrize("name", ["own_rules.py", "own_rules"])
def test_the_command_line_loads_a_plugin_only_when_asked(run, name):
    Path("own_rules.py").write_text(PLUGIN.format('machine.name != "a"'))
    assert run("plan", fleet_of("ab", "w"), "--json").answer["placement"] == {"w": ["a"]}
    assert run("plan", fleet_of("ab", "w"), "--json", "--plugin", name).answer["placement"] == {"w": ["b"]}


@pytest.mark.parametrize(
    ("source", "says"),
    [
        (PLUGIN.format("machine.nope"), "plug-in not_a raised AttributeError"),
        ("def broken(:", "plug-in mine.py raised SyntaxError"),
        ("import sys; sys.exit(0)", "plug-in mine.py raised SystemExit"),
        ("x = 1", "defines no rule"),
    ],
)
def test_a_faulty_plugin_is_bad_input(run, source, says):
    Path("mine.py").write_text(source)
    result = run("explain", fleet_of("a", "w"), "w", "--plugin", "mine.py")
    assert result.exit_code == 2 and says in result.stderr


def test_what_a_plugin_prints_stays_out_of_the_json(run):
    Path("mine.py").write_text('print("loading")\n' + PLUGIN.format('print("asked") or True'))
    assert run("explain", fleet_of("a", "w"), "w", "--plugin", "mine.py", "--json").answer["machines"] == {"a": []}
