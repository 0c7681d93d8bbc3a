import pickle
import subprocess
import sys

import pytest

import fleetplan as fp
from fleetplan.views.tables.catalog import TABLES
from fleetplan_models.drill import Drill
from support.pages import CHEAPER, HOPELESS, SIZE, TOO_DEAR, Page, consolidation, shortage, sweep_of


def pick(table, *names):
    return [tuple(row[name] for name in names) for row in table]


def test_a_fleets_fill_counts_daemons_and_what_is_committed():
    fleet, _ = consolidation()
    assert pick(fleet.table(), "machine", "cpu", "memory_gib", "replicas", "cpu_share", "fill") == [
        ("a", 4, 8, 1, 0.625, 0.625),
        ("b", 4, 8, 1, 0.375, 0.5),
        ("c", 4, 8, 0, 0.125, 0.875),
    ]


def test_fill_reads_gpus_own_resources_and_outdated_sizes():
    old = {"machine": "old", "requests": {"cpu": 3}}
    fleet = fp.Fleet(
        machines=[
            {"name": "gpu", "allocatable": SIZE, "gpus": {"count": 2}},
            {"name": "seats", "allocatable": {"licences": 5}},
            {"name": "old", "allocatable": SIZE},
            {"name": "bare"},
        ],
        workloads=[
            {"name": "train", "requests": {"gpu": 0.5}, "running": ["gpu"]},
            {"name": "cad", "requests": {"licences": 2}, "running": ["seats"]},
            {"name": "shrunk", "requests": {"cpu": 1}, "running": ["old"], "outdated": [old]},
        ],
    )
    assert pick(fleet.table(), "fill", "licences_units") == [(0.25, None), (0.4, 5), (0.75, None), (None, None)]


def test_a_plans_tables():
    _, plan = consolidation()
    assert pick(plan.table("machines"), "machine", "change", "fill_before", "fill_after", "hosts_after") == [
        ("a", "changed", 0.625, 0.875, "large, small"),
        ("b", "release", 0.5, None, None),
        ("c", "same", 0.875, 0.875, None),
    ]
    assert pick(plan.table("changes"), "change", "workload", "from", "to") == [
        ("move", "small", "b", "a"),
        ("release", None, "b", None),
    ]
    assert plan.table("workloads").rows == (("small", 1, 0, 1, 0, 0),)
    assert pick(plan.table("actions"), "wave", "action", "machine") == [
        (1, "start", "a"),
        (2, "stop", "b"),
        (3, "release", "b"),
    ]
    assert {"goal": "cost", "before": 3.5, "after": 1.5, "bound": 1.5, "gap": 0} in list(plan.table("goals"))
    for by in ("service", "type", "provider"):
        totals = plan.to_pandas(f"cost_by_{by}")[["before", "after"]].sum()
        assert list(totals) == pytest.approx([3.5 * 730, 1.5 * 730])


def test_a_bought_machine_has_no_before():
    fleet = fp.Fleet(
        instance_types=[{"name": "t", "allocatable": SIZE, "price": 1}],
        workloads=[{"name": "web", "requests": {"cpu": 1}}],
    )
    table = fp.plan(fleet, time_limit=120).table("machines")
    assert pick(table, "machine", "change", "fill_before", "fill_after") == [("t-1", "buy", None, 0.25)]


@pytest.mark.parametrize("name", TABLES[fp.Plan])
def test_a_frames_types_do_not_depend_on_its_rows(name):
    full, empty = consolidation()[1].to_pandas(name), shortage().to_pandas(name)
    assert len(empty.columns) > 1
    assert dict(empty.dtypes) == dict(full.dtypes[empty.columns])


def test_no_plan_shows_its_cause_and_stops_nothing():
    plan = shortage()
    assert not plan.table("changes") and not plan.table("machines")
    text = Page(plan._repr_html_()).text
    assert text.startswith("Infeasible : No plan") and "max_per_machine" in text


def test_a_partial_plan_says_so_first():
    text = Page(shortage(partial=True)._repr_html_()).text
    assert text.startswith("Partial : The fleet is not fully placed: this plan leaves out 1 replica of 1 workload.")


def test_the_fleet_is_no_part_of_a_plans_value(tmp_path):
    fleet, plan = consolidation()
    fp.save_plan(plan, tmp_path / "plan.json")
    saved = fp.load_plan(tmp_path / "plan.json")
    assert saved == plan == pickle.loads(pickle.dumps(plan))
    assert plan.fleet is fleet is plan.model_copy(deep=True).fleet
    assert "It places 4 replicas" in saved._repr_html_()
    with pytest.raises(fp.InputError, match=r"with_fleet\(fleet\)"):
        saved.table("changes")
    assert saved.with_fleet(fleet).table("changes").rows == plan.table("changes").rows
    with pytest.raises(fp.InputError, match="another fleet: this one has no agent, large, small, c, b"):
        saved.with_fleet(shortage().fleet).table("machines")


def test_an_explanation_counts_machines_by_rule():
    explanation = fp.explain(consolidation()[0], "small")
    assert pick(explanation.table(), "machine", "verdict", "rule") == [
        ("a", "fits", None),
        ("b", "blocked", "max_per_machine"),
        ("c", "blocked", "capacity"),
    ]
    assert explanation.table("rules").rows == (("max_per_machine", 1, 1), ("capacity", 1, 1))
    assert "fits on 1 of 3 machines" in explanation._repr_html_()


def test_room_and_the_reasons_for_a_plan():
    fleet, plan = consolidation()
    assert pick(fp.room(fleet, "small").table(), "case", "more_replicas", "exact")[0] == ("now", 1, True)
    reasons = fp.explain_plan(fleet, plan)
    assert pick(reasons.table(), "workload", "from", "to") == [("small", "b", "a")]
    assert "Why machines stay on" in reasons._repr_html_()


def test_a_comparison_keeps_failures_apart_from_zeros():
    comparison = sweep_of(CHEAPER | {"values": {"factor": 2, "arch": "arm64"}}, HOPELESS, TOO_DEAR)
    frame = comparison.to_pandas().set_index("scenario")
    assert frame.monthly.dropna().to_dict() == {"base": 1460, "arm": 1095, "peak": 2920}
    assert frame.expectations.dropna().to_dict() == {"arm": "met", "peak": "broken"}
    assert (frame.matrix_factor["arm"], frame.matrix_arch["arm"]) == (2, "arm64")
    assert (frame.cause["flood"], frame.unmet["peak"]) == ("no machine is left", "it costs over 3")


def test_a_drill_lists_the_worst_first_and_what_was_not_tried():
    lost = {"workload": "db", "fate": "lost", "before": 1, "failed": 1, "after": 0}
    losses = [{"domain": "x", "survived": True}, {"domain": "y", "survived": False, "effects": [lost]}]
    drill = Drill(lose="zone", survived=False, solved=2, losses=losses, untried=["z"])
    assert pick(drill.table(), "domain", "outcome", "lost") == [
        ("y", "fails", 1),
        ("z", "untried", None),
        ("x", "survives", 0),
    ]
    assert Page(drill._repr_html_()).text.startswith("Fails : The fleet survives 1 of 3 losses")
    assert Page(drill.replace(losses=losses[:1])._repr_html_()).text.startswith("Incomplete")


def test_a_large_fleet_shows_its_first_rows():
    fleet = fp.Fleet(machines=[{"name": "m", "count": 2000}])
    html = fleet._repr_html_()
    assert len(html) < 10_000 and 'And 1,985 more rows: .to_pandas("machines")' in Page(html).text
    assert len(fleet.to_pandas()) == 2000


def test_an_invalid_fleet_shows_its_errors():
    text = Page(fp.Fleet(workloads=[{"name": "web", "running": ["nowhere"]}])._repr_html_()).text
    assert text.startswith("Invalid fleet") and "nowhere" in text


def test_a_fleet_shows_under_a_filter_that_cannot_bind_a_plan():
    fleet = consolidation()[0].with_rules(fp.CustomFilter("lonely", lambda _, at, context: not context.guests(at)))
    assert len(fleet.table()) == 3


def test_a_wrong_name_lists_the_right_ones():
    with pytest.raises(fp.InputError, match=r"only machines, workloads, offers; did you mean 'workloads'"):
        consolidation()[0].to_pandas("workload")


WITHOUT_EXTRAS = """
import sys
sys.modules.update(pandas=None, matplotlib=None)
import fleetplan as fp

fleet = fp.Fleet(machines=[{"name": "a"}], workloads=[{"name": "web", "running": ["a"]}])
plan = fp.Plan(placement={"web": ["a"]}).with_fleet(fleet)
fp.save_report(plan, sys.argv[1])
print("No changes" in plan._repr_html_(), "ortools" in sys.modules)
for method in (plan.to_pandas, plan.plot):
    try:
        method()
    except fp.MissingExtraError as error:
        print(error)
"""


def test_tables_and_reports_need_no_extra_and_the_rest_name_theirs(tmp_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, tmp_path / "page.html"]
    shown, pandas, matplotlib = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert shown == "True False" and "No changes" in (tmp_path / "page.html").read_text()
    assert "pandas" in pandas and "matplotlib" in matplotlib and "'.[notebook]'" in pandas
