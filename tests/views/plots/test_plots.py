from decimal import Decimal

import pytest
from matplotlib import pyplot

import fleetplan as fp
from fleetplan_models.drill import Drill
from support.pages import CHEAPER, HOPELESS, SIZE, TOO_DEAR, consolidation, shortage, sweep_of


def bars(ax, measure="get_width"):
    return {group.get_label(): [getattr(bar, measure)() for bar in group] for group in ax.containers}


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def notes(ax):
    return [text.get_text() for text in ax.texts if text.get_text()]


def test_fill_before_and_after():
    ax = consolidation()[1].plot()
    assert rows(ax) == ["a", "b", "c"]
    assert bars(ax) == {"before": [0.625, 0.5, 0.875], "after": [0.875, 0, 0.875]}
    assert notes(ax) == ["released"]


def test_many_machines_become_a_profile():
    fleet = fp.Fleet(
        machines=[{"name": "m", "count": 100, "allocatable": SIZE}],
        workloads=[{"name": "web", "requests": {"cpu": 1}, "running": ["m-50"]}],
    )
    (profile,) = fleet.plot().patches
    assert list(profile.get_data().values) == [0.25] + [0] * 99


def test_cost_adds_up_to_the_bill():
    ax = consolidation()[1].plot("cost")
    assert {"front", "back"} <= set(rows(ax))
    assert {state: sum(each) for state, each in bars(ax).items()} == pytest.approx({"before": 2555, "after": 1095})


def test_waves_stack_their_actions():
    expected = {"buy": [0, 0, 0], "start": [1, 0, 0], "stop": [0, 1, 0], "release": [0, 0, 1], "maintain": [0, 0, 0]}
    assert bars(consolidation()[1].plot("waves"), "get_height") == expected


def test_a_long_rollout_is_drawn_in_runs_and_loses_no_action():
    ax = fp.Plan(waves=[[{"action": "buy", "machine": f"m{n}"}] for n in range(250)]).plot("waves")
    assert bars(ax, "get_height")["buy"] == [3] * 83 + [1]
    assert ax.get_ylabel() == "actions in 3 waves"


def test_progress_is_of_the_goal_that_took_longest():
    steps = [(0, "moves", 0, 0), (1, "cost", None, 2), (2, "cost", 9, 2), (5, "cost", 4, 3)]
    plan = fp.Plan(progress=[dict(zip(("seconds", "goal", "value", "bound"), step, strict=True)) for step in steps])
    best, bound = plan.plot("progress").lines
    assert (list(best.get_ydata())[1:], list(bound.get_ydata())) == ([9, 4], [2, 2, 3])
    assert plan.plot("progress_on_moves").get_title("left") == "The search on moves"


def test_a_frontier_tells_proved_from_found():
    def row(moves, monthly, proved):
        money = dict.fromkeys(("hourly", "monthly", "saving"), Decimal(monthly))
        return fp.FrontierRow(moves=moves, share=0, proved=proved, plan=fp.Plan(), **money)

    ax = fp.Frontier(rows=[row(0, 90, True), row(5, 70, False)]).plot()
    points = {line.get_label(): line.get_xydata().tolist() for line in ax.lines[1:]}
    assert points == {"proved cheapest": [[0, 90]], "best found": [[5, 70]]}


def test_a_scenario_with_no_plan_is_not_drawn_as_free():
    comparison = sweep_of(CHEAPER, HOPELESS, TOO_DEAR)
    assert notes(comparison.plot()) == ["1,460.00", "1,095.00", "infeasible", "2,920.00, expectation broken"]
    ax = comparison.plot("cost_against_moves")
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0, 1460]], [[7, 1095]], [[2, 2920]]]
    assert "1 scenario with no plan" in ax.get_title("left")


def test_a_drill_puts_failures_first():
    lost = {"workload": "db", "fate": "lost", "before": 1, "failed": 1, "after": 0}
    losses = [{"domain": "x", "survived": True}, {"domain": "y", "survived": False, "effects": [lost]}]
    ax = Drill(lose="zone", survived=False, solved=2, losses=losses).plot()
    assert (rows(ax), bars(ax)["lost"], notes(ax)) == (["y", "x"], [1, 0], ["fails"])


def test_an_explanation_plots_its_rules():
    assert rows(fp.explain(consolidation()[0], "small").plot()) == ["max_per_machine", "capacity"]


@pytest.mark.parametrize("kind", ["fill", "cost", "waves"])
def test_no_plan_says_so_on_the_given_axes(kind):
    _, ax = pyplot.subplots()
    assert shortage().plot(kind, ax=ax) is ax
    assert notes(ax) == ["no plan (infeasible)"] and len(pyplot.get_fignums()) == 1


def test_a_partial_plan_is_marked():
    assert shortage(partial=True).plot("waves").get_title("left") == "Rollout (a PARTIAL plan)"


def test_a_wrong_kind_opens_no_figure():
    with pytest.raises(fp.InputError, match="did you mean 'waves'"):
        fp.Plan().plot("wave")
    assert pyplot.get_fignums() == []


def test_a_name_is_never_a_formula():
    name = r"_$\undefined{$"
    fleet = fp.Fleet(machines=[{"name": name, "allocatable": SIZE}], workloads=[{"name": name, "running": [name]}])
    plots = fleet.plot(), fp.explain(fleet, name).plot(), sweep_of(CHEAPER | {"name": name}).plot("cost_against_moves")
    for ax in plots:
        ax.figure.canvas.draw()
        assert name in " ".join([*rows(ax), *notes(ax), ax.get_title("left")])
