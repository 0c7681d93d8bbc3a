"""A plan's cost report, and its use of each zone."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from rich.console import RenderableType
from rich.text import Text

from fleetplan.views.terminal.widgets import Part, line, more, paragraphs, section, table
from fleetplan_models.cost import UNNAMED, CommitmentUse, CostChange, CostReport, Stranded, UseChange
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.quantities import show_amount
from fleetplan_models.text import amount_of_money, percent

_MOST_PARTS = 6
_MOST_ROWS = 12
_RESOURCE_TITLES = {"cpu": "CPU", "memory": "memory", "gpu": "GPU"}


def _before_after(before: str, after: str) -> Text:
    return line(after) if before == after else line((f"{before} -> ", "dim"), after)


def _difference(change: CostChange, places: int, *, relative: bool = False) -> Part:
    difference = change.after - change.before
    if not difference:
        return ""
    share = f" ({percent(abs(difference) / change.before)})" if relative and change.before else ""
    sign, colour = ("+", "yellow") if difference > 0 else ("-", "green")
    return f"{sign}{amount_of_money(abs(difference), places)}{share}", colour


def _row(title: Part, change: CostChange, places: int = 2, *, relative: bool = False) -> Sequence[Part]:
    before, after = amount_of_money(change.before, places), amount_of_money(change.after, places)
    return title, before, after, _difference(change, places, relative=relative)


def _monthly(changes: Sequence[CostChange]) -> CostChange:
    before = sum((change.before for change in changes), Decimal(0))
    after = sum((change.after for change in changes), Decimal(0))
    return CostChange(before=before * HOURS_PER_MONTH, after=after * HOURS_PER_MONTH)


def _parts(kind: str, parts: Mapping[str, CostChange], full: bool) -> list[Sequence[Part]]:
    """Return a breakdown by the month, or nothing if it would only repeat the total."""
    if len(parts) < 2:
        return []
    names = list(parts)
    shown = names if full or len(names) <= _MOST_PARTS + 1 else names[:_MOST_PARTS]
    rows = [_row(line((f"  {kind} ", "dim"), name), _monthly([parts[name]])) for name in shown]
    if rest := names[len(shown) :]:
        rows.append(_row((f"  {len(rest):,} other {kind}s", "dim"), _monthly([parts[name] for name in rest])))
    return rows


def _commitment(use: CommitmentUse) -> Sequence[Part]:
    after = use.after
    if use.kind == "spend":
        title, used = f"spend with {use.provider}", percent(after.used / after.paid) if after.paid else "-"
    else:
        title, used = f"reserved {use.instance_type}", f"{after.covered:,} of {after.count:,}"
        title += f" in {use.zone}" if use.zone else ""
    wasted = _before_after(*(amount_of_money(state.wasted * HOURS_PER_MONTH) for state in (use.before, after)))
    paid = _before_after(*(amount_of_money(state.paid * HOURS_PER_MONTH) for state in (use.before, after)))
    return title, used, paid, line(wasted, style="yellow" if after.wasted else "")


def _stranded(found: Stranded) -> str:
    # Whole GiB read better than thousands of MiB.
    amount = round(found.amount / 1024) * 1024 if found.resource == "memory" and found.amount > 1024 else found.amount
    return f"{show_amount(found.resource, amount)} ({percent(found.share)})"


def cost_view(report: CostReport | None, full: bool = False) -> RenderableType | None:
    if report is None or not (report.hourly.before or report.hourly.after):
        return None
    rows = [
        _row("an hour", report.hourly, 4),
        _row(("a month", "bold"), report.monthly, relative=True),
        *_parts("provider", report.by_provider, full),
        *_parts("type", report.by_type, full),
        *_parts("service", report.by_service, full),
    ]
    deals = report.commitments[: None if full else _MOST_ROWS]
    commitments = table(["commitment", "used", "paid a month", "wasted"], map(_commitment, deals), "lrrr")
    stranded = ", ".join(map(_stranded, report.stranded))
    return section(
        "Cost",
        paragraphs(
            table(["", "before", "after", "change"], rows, "lrrr"),
            commitments if deals else None,
            *more(len(report.commitments) - len(deals), "commitment"),
            line(("Stranded: ", "dim"), stranded) if stranded else None,
        ),
    )


def _zone(name: str, use: UseChange, resources: Sequence[str]) -> Sequence[Part]:
    states = use.before, use.after
    return (
        name,
        _before_after(*(f"{state.machines:,}" for state in states)),
        _before_after(*(f"{state.replicas:,}" for state in states)),
        *(
            _before_after(*(f"{state.shares[each]:.0%}" if each in state.shares else "-" for state in states))
            for each in resources
        ),
    )


def use_view(report: CostReport | None, full: bool = False) -> RenderableType | None:
    if report is None or not report.use_by_zone:
        return None
    zones = report.use_by_zone
    present = {each for use in zones.values() for state in (use.before, use.after) for each in state.shares}
    resources = [each for each in _RESOURCE_TITLES if each in present]
    zoned = list(zones) != [UNNAMED]
    shown = list(zones.items())[: None if full else _MOST_ROWS]
    grid = table(
        ["zone" if zoned else "", "machines", "replicas", *(_RESOURCE_TITLES[each] for each in resources)],
        [_zone(name if zoned else "fleet", use, resources) for name, use in shown],
        "lrr" + "r" * len(resources),
    )
    return section("Use per zone" if zoned else "Use", grid, *more(len(zones) - len(shown), "zone"))
