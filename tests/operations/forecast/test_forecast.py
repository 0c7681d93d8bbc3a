import json
from decimal import Decimal
from pathlib import Path

import pytest

from fleetplan.operations.forecast import sizing
from fleetplan.operations.forecast.forecast import forecast
from fleetplan.operations.whatif import journal
from fleetplan.verifier import verify
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

pytestmark = pytest.mark.usefixtures("here")

TYPE = {"name": "s", "provider": "p", "price": 1, "allocatable": {"cpu": 2}}
RESERVE = {"instance_type": "s", "count": {"min": 0, "max": 10}, "price": 0.6}
SPEND = {"provider": "p", "spend": {"min": 0, "max": 50}, "discount": 0.3}


def to(count):
    return [{"scale_replicas": {"name": "web", "to": count}}]


DOUBLING = [{"name": "web", "per_month": 1}]
NIGHTS = [{"name": "night", "hours": 8, "edits": to(2)}, {"name": "day", "hours": 16}]


def shop(*commitments, replicas=6, **rest):
    web = {"name": "web", "replicas": replicas, "requests": {"cpu": 2}}
    return Fleet.model_validate({"instance_types": [TYPE], "commitments": commitments, "workloads": [web]} | rest)


def bought(found):
    return [(step.month, step.amount) for step in found.commit]


@pytest.mark.parametrize(("price", "count", "hourly"), [(0.6, 6, 3.6), (0.7, 2, 1.4 + 8 / 3)])
def test_it_reserves_what_is_used_enough_and_proves_it(price, count, hourly):
    found = forecast(shop(RESERVE | {"price": price}), {"profiles": NIGHTS})
    assert bought(found) == [(1, count)] and float(found.total) == pytest.approx(8760 * hourly)
    assert (found.status, found.uncommitted_total) == ("optimal", 40880)
    assert sum(month.cost for month in found.months) == pytest.approx(found.total)
    assert found.outcomes[0].break_even == price
    plan = found.plan(5, "night")
    assert not verify(plan.fleet, plan) and plan.goals["cost"] == pytest.approx(count * price)


def test_a_peak_is_not_worth_a_year():
    sale = {"name": "sale", "month": 11, "hours": 96, "edits": to(10)}
    found = forecast(shop(SPEND | {"upfront_share": 0.5}, replicas=2), {"events": [sale]})
    assert bought(found) == [(1, 1.4)] and found.total == 8760 * Decimal("1.4") + 96 * 8
    (step,), (outcome,), (curve,) = found.commit, found.outcomes, found.sensitivities
    assert (step.total, step.upfront, outcome.use, outcome.saved) == (12264, 6132, 1, 5256)
    assert outcome.coverage == pytest.approx(17520 / (17520 + 768), abs=1e-6)
    assert curve.amounts[curve.totals.index(min(curve.totals))] == curve.chosen == 1.4


def test_it_commits_to_a_type_that_list_prices_would_not_choose():
    dear = TYPE | {"name": "dear", "price": 2}
    fleet = shop(RESERVE | {"instance_type": "dear", "price": 0.5}, replicas=2, instance_types=[TYPE, dear])
    found = forecast(fleet, {"months": 2})
    assert (bought(found), found.total, found.status) == ([(1, 2)], 1460, "optimal")


def test_a_term_that_would_outlast_its_demand_loses_to_a_shorter_one():
    long, short = RESERVE | {"price": 0.5, "term_months": 36}, RESERVE | {"term_months": 2}
    leaving = {"name": "leaving", "month": 3, "edits": to(2)}
    found = forecast(shop(long, short), {"months": 4, "events": [leaving]})
    assert [(step.commitment, step.month, step.amount) for step in found.commit] == [(0, 1, 2), (1, 1, 4)]


def test_a_commitment_runs_out_and_is_renewed():
    made = {"instance_type": "s", "count": 2, "price": 0.5, "ends_after_month": 1}
    assert [month.cost for month in forecast(shop(made, replicas=2), {"months": 2}).months] == [730, 1460]
    assert bought(forecast(shop(made, RESERVE, replicas=2), {"months": 2})) == [(2, 2)]


def test_futures_share_month_1_and_then_go_their_own_ways():
    futures = [
        {"name": "bust", "weight": 3, "events": [{"name": "bust", "month": 2, "edits": to(1)}]},
        {"name": "boom"},
    ]
    found = forecast(shop(RESERVE | {"term_months": 3}), {"months": 3, "futures": futures})
    bust, boom = found.futures
    assert (bought(found), bought(bust), bought(boom)) == ([(1, 1)], [(1, 1)], [(1, 1), (2, 5)])
    assert found.total == (3 * bust.total + boom.total) / 4 == sum(month.cost for month in found.months)


def test_growth_is_rounded_once_and_a_shortfall_names_its_cause(run):
    Path("f.json").write_text(
        shop(replicas=10, instance_types=[TYPE | {"max_count": 13}]).model_dump_json(exclude_unset=True)
    )
    Path("year.toml").write_text('fleet = "f.json"\nmonths = 5\ngrowth = [{ name = "web", per_month = 0.1 }]')
    result = run("forecast", "year.toml", "--json")
    assert (result.exit_code, result.answer["first_shortfall"], result.answer["total"]) == (1, 4, None)
    assert [month.get("replicas") for month in result.answer["months"]] == [10, 11, 13, None, None]
    said = run("forecast", "year.toml").stdout
    assert "Capacity runs out in month 4" in said and "max_count" in said


def test_hardware_retires_and_its_successor_is_ordered_in_time_and_then_kept():
    owned = {"name": "old", "count": 6, "price": 0.1, "keep": True, "retires_after_month": 3, "allocatable": {"cpu": 2}}
    fleet = shop(machines=[owned], instance_types=[TYPE | {"lead_time_months": 2}])
    found = forecast(fleet, {"months": 4, "profiles": NIGHTS})
    assert [(order.month, order.order_by, order.count) for order in found.orders] == [(4, 2, 6)]
    assert [month.cost for month in found.months] == [438, 438, 438, 4380]
    assert (
        forecast(fleet.change_instance_types(name="s", set={"lead_time_months": 4}), {"months": 4}).first_shortfall == 4
    )


def test_a_machine_that_cannot_be_bought_again_is_only_switched_off():
    owned = {"name": "own", "count": 3, "price": 0.1, "allocatable": {"cpu": 2}}
    rented = {"name": "rented", "instance_type": "s"}
    found = forecast(shop(replicas=1, machines=[owned, rented]), {"months": 3, "growth": DOUBLING})
    assert [month.cost for month in found.months] == [73, 146, 219 + 730]
    assert [(order.month, order.count) for order in found.orders] == [(3, 1)]
    assert (
        forecast(
            shop(replicas=1, machines=[owned], instance_types=[]), {"growth": DOUBLING, "months": 3}
        ).first_shortfall
        == 3
    )


def test_short_of_time_one_program_finds_the_type_to_commit_to_and_the_bound(monkeypatch):
    monkeypatch.setattr(sizing, "_AMPLE_GAP", -1)
    monkeypatch.setattr(sizing, "_MOST_CYCLES", 0)
    dear = TYPE | {"name": "dear", "price": 2}
    fleet = shop(RESERVE | {"instance_type": "dear", "price": 0.7}, instance_types=[TYPE, dear])
    found = forecast(fleet, {"months": 2, "profiles": NIGHTS})
    assert (bought(found), found.status) == ([(1, 2)], "optimal")
    assert float(found.bound) == pytest.approx(1460 * (1.4 + 8 / 3), rel=1e-5)


def test_ctrl_c_after_a_whole_pass_gives_the_best_so_far_and_can_resume(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(sizing.Sizing, "_relax", interrupt)
    Path("f.json").write_text(shop(RESERVE).model_dump_json(exclude_unset=True))
    Path("year.toml").write_text('fleet = "f.json"\nmonths = 1')
    result = run("forecast", "year.toml", "--json")
    assert (result.answer["status"], result.answer["total"], "bound" in result.answer) == ("feasible", "2628", False)
    assert "again to resume" in result.stderr


@pytest.mark.parametrize(
    "table",
    [
        "month,workload,replicas\n2,web,3\n4,web,9",
        "Demand, by month\n\nMonth;web\n2;3\n3;\n4;9",
        "MONTH;Workload;Factor\n2;web;0,5\n4;w*;150%",
        "month,web\n2.0,3\n# agreed with sales\n4.0,9\nTotal,12",
    ],
)
def test_demand_comes_from_a_csv(tmp_path, table):
    (tmp_path / "demand.csv").write_text(table)
    found = forecast(shop(), {"months": 4, "demand": str(tmp_path / "demand.csv")})
    assert [month.replicas for month in found.months] == [6, 3, 3, 9]


@pytest.mark.parametrize(
    ("outlook", "said"),
    [
        ({"months": 121}, "months"),
        ({"profiles": NIGHTS[:1]}, "add up to 8"),
        ({"growth": [{"name": "wbe", "per_month": 0.1}]}, r"growth\[0\].name.*did you mean 'web'"),
        ({"growth": [{"name": "web", "per_month": 6}]}, "0.06 for 6%"),
        ({"months": 120, "growth": [{"name": "web", "per_month": 1}]}, "past the limit"),
        ({"events": [{"name": "late", "month": 13}]}, r"events\[0\].month"),
        ({"events": [{"name": name, "month": 1, "hours": 400} for name in "ab"]}, "more than its 730 hours"),
        (
            {"events": [{"name": "e", "month": 2, "edits": [{"lose": {"zone": "x"}}]}]},
            r"edits\[0\].lose.*matches nothing",
        ),
        ({"events": [{"name": "e", "month": 2, "edits": [{"add_commitment": SPEND}]}]}, "chooses only among"),
        ({"futures": [{"name": "same"}] * 2}, "duplicate name"),
        (
            {
                "months": 120,
                "profiles": [{"name": str(n), "hours": 4} for n in range(6)],
                "futures": [{"name": str(n)} for n in range(7)],
            },
            "5,040 periods",
        ),
    ],
)
def test_mistakes_are_named_before_anything_is_solved(outlook, said):
    with pytest.raises(InputError, match=said):
        forecast(shop(), outlook)


def test_a_forecast_resumes_from_the_plans_that_were_kept(tmp_path, monkeypatch):
    (tmp_path / "f.json").write_text(shop().model_dump_json(exclude_unset=True))
    (tmp_path / "year.json").write_text(json.dumps({"fleet": "f.json", "months": 2}))
    with monkeypatch.context() as patch:
        patch.setattr(journal.Journal, "clear", lambda _: None)
        first = forecast(tmp_path / "year.json")
    monkeypatch.setattr("fleetplan.operations.whatif.lanes.solve_job", None)
    assert forecast(tmp_path / "year.json").total == first.total == 8760
    assert not list(tmp_path.glob(".*.resume"))


def test_time_running_out_is_no_total():
    found = forecast(shop(), {"months": 2}, time_limit=1, started=0)
    assert (found.status, found.total, found.first_shortfall) == ("unknown", None, None)
