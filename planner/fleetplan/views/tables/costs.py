"""A plan's cost report and a frontier, in money a month."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Literal

from fleetplan.views.tables.fill import resources_of
from fleetplan.views.tables.plans import STATES
from fleetplan_models.cost import CommitmentUse, CostChange
from fleetplan_models.frontier import Frontier
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table

Split = Literal["service", "type", "provider"]
SPLITS: tuple[Split, ...] = ("service", "type", "provider")


def monthly(hourly: Decimal | float) -> float:
    return float(Decimal(str(hourly)) * HOURS_PER_MONTH)


def breakdown(plan: Plan, by: Split) -> Table:
    parts: Mapping[str, CostChange] = getattr(plan.cost, f"by_{by}", {})
    rows = (
        (name, monthly(part.before), monthly(part.after), monthly(part.after - part.before))
        for name, part in parts.items()
    )
    return Table(f"Cost a month, by {by}", [Column(by), *columns(before="money", after="money", change="change")], rows)


def _deal(use: CommitmentUse) -> str:
    if use.kind == "spend":
        return f"spend with {use.provider}"
    return f"reserved {use.instance_type}" + (f" in {use.zone}" if use.zone else "")


def commitments(plan: Plan) -> Table:
    heads = columns(
        commitment="text", count="count", covered="count", paid="money", wasted_before="money", wasted_after="money"
    )
    rows = (
        (
            _deal(use),
            use.after.count,
            use.after.covered,
            *map(monthly, (use.after.paid, use.before.wasted, use.after.wasted)),
        )
        for use in (plan.cost.commitments if plan.cost else ())
    )
    return Table("Commitments, a month", heads, rows)


def zones(plan: Plan) -> Table:
    uses = {zone: (use.before, use.after) for zone, use in (plan.cost.use_by_zone if plan.cost else {}).items()}
    resources = resources_of(state.shares for states in uses.values() for state in states)
    heads = [
        Column("zone"),
        *(Column(f"{what}_{state}", "count") for what in ("machines", "replicas") for state in STATES),
        *(Column(f"{resource}_{state}", "share") for resource in resources for state in STATES),
    ]
    rows = (
        (
            zone,
            *(state.machines for state in states),
            *(state.replicas for state in states),
            *(state.shares.get(resource) for resource in resources for state in states),
        )
        for zone, states in uses.items()
    )
    return Table("Use per zone", heads, rows)


def frontier(found: Frontier) -> Table:
    heads = columns(
        moves="count", hourly="number", monthly="money", saving="money", share="fill", proved="flag", gap="share"
    )
    rows = (
        (
            row.moves,
            *map(float, (row.hourly, row.monthly, row.saving)),
            row.share,
            row.proved,
            0.0 if row.proved else row.plan.gaps.get("cost"),
        )
        for row in found.rows
    )
    return Table("Cost against moves", heads, rows)
