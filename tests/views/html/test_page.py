import re

import pytest

import fleetplan as fp
from fleetplan.views.html.charts import axis, search_chart
from fleetplan.views.html.page import html_report, markdown_report
from support.pages import CHEAPER, HOPELESS, SIZE, TOO_DEAR, Page, consolidation, shortage, sweep_of


def test_a_plans_page_gives_its_figures_and_every_machine_twice():
    page = Page(html_report(consolidation()[1]))
    assert "Optimal 1 to move, 1 to release." in page.text
    assert "Cost a month 1,095.00 -1,460.00 (-57%) Machines on 2 from 3 Moves 1 Waves 3 3 actions" in page.text
    assert page.squares() == [
        ("f2", "a: cpu 62%, memory 25%"),
        ("f2", "b: cpu 38%, memory 50%"),
        ("f3", "a: cpu 88%, memory 75%"),
        ("released", "b: released"),
        ("f3", "c: cpu 12%, memory 88%"),
        ("f3", "c: cpu 12%, memory 88%"),
    ]
    assert [found["class"] for tag, found in page.elements if tag == "rect"] == ["start", "stop", "release"]


@pytest.mark.parametrize("subject", [lambda: consolidation()[1], shortage, lambda: sweep_of(CHEAPER, HOPELESS)])
def test_a_page_loads_nothing_and_runs_nothing(subject):
    html = html_report(subject())
    elements = Page(html).elements
    assert not {tag for tag, _ in elements} & {"script", "link", "img", "iframe", "object", "a", "form"}
    assert not re.search(r"url\(|@import|://|\bsrc=|\bhref=", html)
    policy = {"http-equiv": "Content-Security-Policy", "content": "default-src 'none'; style-src 'unsafe-inline'"}
    assert ("meta", policy) in elements


def test_two_thousand_machines_are_all_drawn_fullest_first():
    running = [f"z{n % 20}-{n // 20 + 1}" for n in range(2000)] + ["z7-100"] * 4
    fleet = fp.Fleet(
        machines=[{"name": f"z{n}", "zone": f"z{n}", "count": 100, "allocatable": SIZE} for n in range(20)],
        workloads=[{"name": "w", "replicas": 2004, "max_per_machine": 9, "requests": {"cpu": 1}, "running": running}],
    )
    html = html_report(fp.Plan(placement={"w": running}).with_fleet(fleet))
    page = Page(html)
    assert len(page.squares()) == 4000 and len(html) < 1_000_000
    assert [at % 100 for at, (style, _) in enumerate(page.squares()) if style == "over"] == [0, 0]
    assert "9 other zones Before 900 machines" in page.text and "over capacity" in page.text


def test_no_plan_gives_its_cause_and_no_figures():
    page = Page(html_report(shortage()))
    assert "Infeasible No plan" in page.text and "max_per_machine" in page.text
    assert not page.squares() and "Machines on" not in page.text


def test_downtime_is_in_the_head():
    machines = [{"name": "old", "taints": ["no-appliance"]}, {"name": "new"}]
    box = {"name": "box", "archetype": "appliance", "movable": True, "running": ["old"]}
    text = Page(html_report(fp.plan(fp.Fleet(machines=machines, workloads=[box]), time_limit=120))).text
    assert "1 to move. Downtime for box." in text and "box 1 2 old new" in text


def test_a_fleet_built_from_nothing_has_no_before():
    fleet = fp.Fleet(instance_types=[{"name": "t", "allocatable": SIZE, "price": 1}], workloads=[{"name": "web"}])
    page = Page(html_report(fp.plan(fleet, time_limit=120)))
    assert page.squares() == [("f0 bought", "t-1: cpu 0%, memory 0%")] and "Before" not in page.text


def test_a_partial_plan_is_not_dressed_as_a_success(tmp_path):
    fp.save_report(shortage(partial=True), tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text())
    assert ("span", {"class": "pill bad"}) in page.elements
    assert "Left out workload replicas web 1" in page.text


@pytest.mark.parametrize(
    ("scenarios", "verdict"),
    [
        ([], "Done The base and 0 scenarios: each has a plan."),
        ([HOPELESS], "Done The base and 1 scenario: 1 with no plan."),
        ([CHEAPER], "Passed The base and 1 scenario: each has a plan. Every expectation holds."),
        ([CHEAPER | {"timeline": {"survived": False}}], "1 scenario: 1 that did not survive timed failures."),
        ([CHEAPER, TOO_DEAR], "Failed The base and 2 scenarios: 1 with a broken expectation."),
        ([CHEAPER, {"name": "cut", "status": "pending"}], "Incomplete The base and 2 scenarios: 1 with no answer."),
    ],
)
def test_a_sweeps_verdict(scenarios, verdict):
    assert verdict in Page(html_report(sweep_of(*scenarios))).text


def test_a_sweep_sets_each_scenario_against_the_base():
    text = Page(html_report(sweep_of(CHEAPER, HOPELESS, TOO_DEAR))).text
    assert "arm 1,095.00 -25% 7 flood infeasible no machine is left peak it costs over 3 2,920.00 +100% 2" in text


def test_a_sweep_whose_base_has_no_plan_or_costs_nothing():
    assert "Base no plan infeasible" in Page(html_report(sweep_of(CHEAPER).replace(base=HOPELESS))).text
    free = {"name": "base", "status": "optimal", "cost": 0, "moves": 0}
    assert "Base, a month 0.00" in Page(html_report(sweep_of(free | {"name": "same"}).replace(base=free))).text


def test_markdown():
    text = markdown_report(consolidation()[1], "Tidy up")
    assert text.startswith("## Tidy up\n\n**Optimal.** 1 to move, 1 to release.\n\n- Cost a month: **1,095.00**")
    assert "| move | small | b | a |\n" in text


def test_save_report_refuses_a_plan_that_breaks_a_rule(tmp_path):
    _, plan = consolidation()
    broken = plan.model_copy(update={"placement": plan.placement | {"small": ("c",)}})
    with pytest.raises(fp.InputError, match="the plan breaks capacity"):
        fp.save_report(broken, tmp_path / "page.html")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("low", "high", "ticks"),
    [(0, 7, [0, 2, 4, 6, 8]), (0, 0, [0, 1]), (0.81, 1.88, [0.5, 1, 1.5, 2]), (2500, 2500, [2500, 2510])],
)
def test_an_axis_has_round_ticks_around_its_values(low, high, ticks):
    assert axis(low, high).ticks == ticks


def test_the_search_is_drawn_as_steps():
    steps = [(0, None, 0), (2, 8, 0), (4, 4, 2)]
    chart = search_chart([fp.Progress(seconds=at, goal="cost", value=best, bound=bound) for at, best, bound in steps])
    assert {line.style: line.path for line in chart.lines} == {
        "bound": "M0.00 100.00H50.00V100.00H100.00V75.00",
        "best": "M50.00 0.00H100.00V50.00",
    }
