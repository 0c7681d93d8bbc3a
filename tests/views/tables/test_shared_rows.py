"""The terminal, the runbook, HTML and pandas show the same rows, because one function builds them."""

from decimal import Decimal

import pytest

import fleetplan as fp
from fleetplan.views.terminal.plan import plan_view
from fleetplan_models.cost import CommitmentUse, CostChange, CostReport, Coverage
from support.pages import Page
from support.views import as_text

FLEET = fp.Fleet(machines=[{"name": "a"}, {"name": "b"}], workloads=[{"name": "web", "replicas": 1, "running": ["a"]}])


def coverage(used, paid=1, **reservation):
    return Coverage(paid=paid, used=Decimal(used), wasted=paid - Decimal(used), **reservation)


@pytest.fixture
def plan():
    half = CostChange(before=Decimal("0.5"), after=Decimal("0.25"))
    reserved = {"before": coverage("1", count=4, covered=4), "after": coverage("0.75", count=4, covered=3)}
    cost = CostReport(
        hourly=CostChange(before=1, after=Decimal("0.5")),
        monthly=CostChange(before=730, after=365),
        by_service={"shop": half, "search": half},
        commitments=(
            CommitmentUse(kind="reservation", instance_type="m", zone="z", **reserved),
            CommitmentUse(kind="spend", provider="p", before=coverage("0.5"), after=coverage("0.5")),
        ),
    )
    goals = {"goals": {"moves": 1}, "goals_before": {"moves": 0}, "bounds": {"moves": 1}, "gaps": {"moves": 0}}
    return fp.Plan(placement={"web": ("b",)}, waves=(), cost=cost, **goals).with_fleet(FLEET)


def terminal_lines(plan):
    return {" ".join(line.split()) for line in as_text(plan_view(FLEET, plan)).splitlines()}


@pytest.mark.parametrize(
    ("name", "row", "line"),
    [
        ("changes", ("move", "web", "a", "b", None, None), "~ move web a -> b"),
        ("goals", ("moves", None, 1, 1, 0), "moves - 1 1 proved"),
        ("cost_by_service", ("shop", 365, 182.5, -182.5), "service shop 365.00 182.50 -182.50"),
        ("commitments", ("reserved m in z", 4, 3, 730, 0, 182.5), "reserved m in z 3 of 4 730.00 0.00 -> 182.50"),
        ("commitments", ("spend with p", None, None, 730, 365, 365), "spend with p 50% 730.00 365.00"),
    ],
)
def test_a_row_reads_alike_in_each_medium(plan, name, row, line):
    assert row in plan.table(name).rows
    assert line in terminal_lines(plan)
    assert row[0] in Page(plan.table(name)._repr_html_()).text
    assert row[0] in plan.to_pandas(name).iloc[:, 0].tolist()


def test_the_runbook_has_the_same_goals_and_changes(plan):
    text = fp.runbook(FLEET, plan)
    assert "| moves | - | 1 | 1 |" in text
    assert "1 to move" in text
