"""A plan's cost report and a frontier, in money a month."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from fleetplan.views.tables.fill import STATES, resources_of
from fleetplan_models.cost import Chargeback, CommitmentUse, CostChange, CostReport, Use
from fleetplan_models.frontier import Frontier
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table

Split = Literal["service", "type", "provider"]
SPLITS: tuple[Split, ...] = ("service", "type", "provider")


def monthly(hourly: Decimal | float) -> float:
    """Return an hourly amount by the month."""
    return float(Decimal(str(hourly)) * HOURS_PER_MONTH)


def priced(title: str, currency: str | None) -> str:
    """Return the title of something that shows money."""
    return f"{title}, in {currency}" if currency else title


def chargeback(found: Chargeback) -> Table:
    """One row for each part of a chargeback."""
    heads = [Column(found.by), *columns(hourly="number", monthly="money", share="share")]
    rows = ((row.name, float(row.hourly), float(row.monthly), float(row.hourly / found.hourly)) for row in found.rows)
    return Table(priced(f"Cost by {found.by}", found.currency), heads, rows)


class CostRow(NamedTuple):
    """A bill or a part of it, in exact money."""

    name: str
    before: Decimal
    after: Decimal

    @property
    def change(self) -> Decimal:
        return self.after - self.before


def cost_rows(report: CostReport | None, by: Split) -> list[CostRow]:
    """Return the monthly bill, split by service, type or provider."""
    parts: Mapping[str, CostChange] = getattr(report, f"by_{by}", {})
    return [CostRow(name, part.before * HOURS_PER_MONTH, part.after * HOURS_PER_MONTH) for name, part in parts.items()]


def summed(name: str, rows: Sequence[CostRow]) -> CostRow:
    """Return several parts of a bill as one."""
    before = sum((row.before for row in rows), Decimal(0))
    after = sum((row.after for row in rows), Decimal(0))
    return CostRow(name, before, after)


def breakdown(plan: Plan, by: Split) -> Table:
    """One row for each part of the monthly bill."""
    heads = [Column(by), *columns(before="money", after="money", change="change")]
    rows = ((row.name, float(row.before), float(row.after), float(row.change)) for row in cost_rows(plan.cost, by))
    return Table(priced(f"Cost a month, by {by}", plan.currency), heads, rows)


class CommitmentRow(NamedTuple):
    """One commitment, by the month."""

    name: str
    paid: CostRow
    wasted: CostRow
    # After the plan. Of a reservation: the machines that it pays for and covers. Of a spend: the share that is used.
    reserved: int | None
    covered: float | None
    used: Decimal | None


def _commitment_name(use: CommitmentUse) -> str:
    if use.name:
        return use.name
    if use.kind == "spend":
        return f"spend with {use.provider}"
    if use.zone:
        return f"reserved {use.instance_type} in {use.zone}"
    return f"reserved {use.instance_type}"


def _commitment_row(use: CommitmentUse) -> CommitmentRow:
    before, after = use.before, use.after
    return CommitmentRow(
        name=_commitment_name(use),
        paid=CostRow("paid", before.paid * HOURS_PER_MONTH, after.paid * HOURS_PER_MONTH),
        wasted=CostRow("wasted", before.wasted * HOURS_PER_MONTH, after.wasted * HOURS_PER_MONTH),
        reserved=after.count,
        covered=after.covered,
        used=after.used / after.paid if after.paid else None,
    )


def commitment_rows(report: CostReport | None) -> list[CommitmentRow]:
    """Return the commitments, in file order."""
    return list(map(_commitment_row, report.commitments)) if report else []


def commitments(plan: Plan) -> Table:
    """One row for each commitment, with its waste."""
    heads = columns(
        commitment="text", count="count", covered="number", paid="money", wasted_before="money", wasted_after="money"
    )
    rows = (
        (row.name, row.reserved, row.covered, float(row.paid.after), float(row.wasted.before), float(row.wasted.after))
        for row in commitment_rows(plan.cost)
    )
    return Table(priced("Commitments, a month", plan.currency), heads, rows)


class ZoneRow(NamedTuple):
    """The use of one zone."""

    zone: str
    before: Use
    after: Use


def zone_rows(report: CostReport | None) -> list[ZoneRow]:
    """Return each zone that has a machine on, before the plan or after it."""
    if report is None:
        return []
    return [ZoneRow(zone, use.before, use.after) for zone, use in report.use_by_zone.items()]


def zone_resources(rows: Sequence[ZoneRow]) -> list[str]:
    """Return the resources that any zone has, in the usual order."""
    return resources_of({**row.before.shares, **row.after.shares} for row in rows)


def _zone_cells(row: ZoneRow, resources: Sequence[str]) -> list[object]:
    cells: list[object] = [row.zone, row.before.machines, row.after.machines, row.before.replicas, row.after.replicas]
    for resource in resources:
        cells += [row.before.shares.get(resource), row.after.shares.get(resource)]
    return cells


def zones(plan: Plan) -> Table:
    """One row for each zone, with its use."""
    rows = zone_rows(plan.cost)
    resources = zone_resources(rows)
    heads = [
        Column("zone"),
        *columns(machines_before="count", machines_after="count", replicas_before="count", replicas_after="count"),
        *(Column(f"{resource}_{state}", "share") for resource in resources for state in STATES),
    ]
    return Table("Use per zone", heads, (_zone_cells(row, resources) for row in rows))


def frontier(found: Frontier) -> Table:
    """One row for each plan of a frontier."""
    heads = columns(
        moves="count", hourly="number", monthly="money", saving="money", share="fill", proved="flag", gap="share"
    )
    rows = []
    for row in found.rows:
        gap = 0.0 if row.proved else row.plan.gaps.get("cost")
        rows.append((row.moves, float(row.hourly), float(row.monthly), float(row.saving), row.share, row.proved, gap))
    return Table(priced("Cost against moves", found.currency), heads, rows)
