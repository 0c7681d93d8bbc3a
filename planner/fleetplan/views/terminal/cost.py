"""A plan's cost report, and its use of each zone."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetplan.views.tables.costs import (
    CommitmentRow,
    CostRow,
    Split,
    ZoneRow,
    commitment_rows,
    cost_rows,
    priced,
    summed,
    zone_resources,
    zone_rows,
)
from fleetplan.views.terminal.widgets import Part, first, line, more, paragraphs, section, table
from fleetplan_models.cost import UNNAMED, Chargeback, CostReport, Stranded, Use
from fleetplan_models.quantities import MIB_PER_GIB, show_amount
from fleetplan_models.text import HOURLY_PLACES, amount_of_money, number, percent

_MOST_PARTS = 6
_MOST_ROWS = 12
_RESOURCE_TITLES = {"cpu": "CPU", "memory": "memory", "gpu": "GPU"}


def _before_after(before: str, after: str) -> Text:
    if before == after:
        return line(after)
    return line((f"{before} -> ", "dim"), after)


def _difference(row: CostRow, places: int, relative: bool) -> Part:
    if not row.change:
        return ""
    size = amount_of_money(abs(row.change), places)
    if relative and row.before:
        size += f" ({percent(abs(row.change) / row.before)})"
    if row.change > 0:
        return f"+{size}", "yellow"
    return f"-{size}", "green"


def _cost_cells(title: Part, row: CostRow, places: int = 2, *, relative: bool = False) -> list[Part]:
    before = amount_of_money(row.before, places)
    after = amount_of_money(row.after, places)
    return [title, before, after, _difference(row, places, relative)]


def _parts(report: CostReport, by: Split, full: bool) -> list[list[Part]]:
    """Return a breakdown by the month, or nothing if it would only repeat the total."""
    rows = cost_rows(report, by)
    if len(rows) < 2:
        return []
    # A line for "1 other" would save no room.
    shown = first(rows, _MOST_PARTS, full or len(rows) == _MOST_PARTS + 1)
    lines = [_cost_cells(line((f"  {by} ", "dim"), row.name), row) for row in shown]
    if rest := rows[len(shown) :]:
        others = summed(f"  {len(rest):,} other {by}s", rest)
        lines.append(_cost_cells((others.name, "dim"), others))
    return lines


def _bill(report: CostReport, full: bool) -> RenderableType:
    hourly = CostRow("an hour", report.hourly.before, report.hourly.after)
    monthly = CostRow("a month", report.monthly.before, report.monthly.after)
    lines = [
        _cost_cells(hourly.name, hourly, HOURLY_PLACES),
        _cost_cells((monthly.name, "bold"), monthly, relative=True),
        *_parts(report, "provider", full),
        *_parts(report, "type", full),
        *_parts(report, "service", full),
    ]
    return table(["", "before", "after", "change"], lines, "lrrr")


def _used(row: CommitmentRow) -> str:
    if row.reserved is not None:
        return f"{number(row.covered or 0)} of {row.reserved:,}"
    return "-" if row.used is None else percent(row.used)


def _commitment_cells(row: CommitmentRow) -> list[Part]:
    paid = _before_after(amount_of_money(row.paid.before), amount_of_money(row.paid.after))
    wasted = _before_after(amount_of_money(row.wasted.before), amount_of_money(row.wasted.after))
    return [row.name, _used(row), paid, line(wasted, style="yellow" if row.wasted.after else "")]


def _commitments(report: CostReport, full: bool) -> list[RenderableType]:
    rows = commitment_rows(report)
    if not rows:
        return []
    shown = first(rows, _MOST_ROWS, full)
    grid = table(["commitment", "used", "paid a month", "wasted"], map(_commitment_cells, shown), "lrrr")
    return [grid, *more(len(rows) - len(shown), "commitment")]


def _stranded(found: Stranded) -> str:
    amount = found.amount
    # Whole GiB read better than thousands of MiB.
    if found.resource == "memory" and amount > MIB_PER_GIB:
        amount = round(amount / MIB_PER_GIB) * MIB_PER_GIB
    return f"{show_amount(found.resource, amount)} ({percent(found.share)})"


def cost_view(report: CostReport | None, full: bool = False) -> RenderableType | None:
    """Lay out the bill, the commitments and what is stranded, if anything has a price."""
    if report is None or not (report.hourly.before or report.hourly.after):
        return None
    body = [_bill(report, full), *_commitments(report, full)]
    if report.stranded:
        body.append(line(("Stranded: ", "dim"), ", ".join(map(_stranded, report.stranded))))
    return section(priced("Cost", report.currency), paragraphs(*body))


def chargeback_view(found: Chargeback) -> RenderableType:
    """Lay out a chargeback, with its total."""
    if not found.rows:
        return line("Nothing in the fleet has a price.")
    lines: list[list[Part]] = [
        [
            row.name,
            amount_of_money(row.hourly, HOURLY_PLACES),
            amount_of_money(row.monthly),
            percent(row.hourly / found.hourly),
        ]
        for row in found.rows
    ]
    lines.append([("total", "bold"), amount_of_money(found.hourly, HOURLY_PLACES), amount_of_money(found.monthly), ""])
    grid = table([found.by, "an hour", "a month", "share"], lines, "lrrr")
    return section(priced(f"Cost by {found.by}", found.currency), grid)


def _share(use: Use, resource: str) -> str:
    return f"{use.shares[resource]:.0%}" if resource in use.shares else "-"


def _zone_cells(row: ZoneRow, resources: Sequence[str]) -> list[Part]:
    return [
        row.zone,
        _before_after(f"{row.before.machines:,}", f"{row.after.machines:,}"),
        _before_after(f"{row.before.replicas:,}", f"{row.after.replicas:,}"),
        *(_before_after(_share(row.before, each), _share(row.after, each)) for each in resources),
    ]


def use_view(report: CostReport | None, full: bool = False) -> RenderableType | None:
    """Lay out the use of each zone, or of the whole fleet where it names no zones."""
    rows = zone_rows(report)
    if not rows:
        return None
    resources = [each for each in zone_resources(rows) if each in _RESOURCE_TITLES]
    title, heading = "Use per zone", "zone"
    if [row.zone for row in rows] == [UNNAMED]:
        title, heading = "Use", ""
        rows = [rows[0]._replace(zone="fleet")]
    shown = first(rows, _MOST_ROWS, full)
    grid = table(
        [heading, "machines", "replicas", *map(_RESOURCE_TITLES.__getitem__, resources)],
        [_zone_cells(row, resources) for row in shown],
        "lrr" + "r" * len(resources),
    )
    return section(title, grid, *more(len(rows) - len(shown), "zone"))
