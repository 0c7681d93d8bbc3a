"""What failures do: the losses of a drill, and the events of a timeline."""

from typing import NamedTuple

from fleetplan_models.comparison import Comparison
from fleetplan_models.drill import Aftermath, Drill, Fate
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table
from fleetplan_models.words import listed

# From the mildest to the worst.
FATES: tuple[Fate, ...] = ("replaced", "degraded", "lost")
_AFTERMATH = columns(
    outcome="state", replaced="count", degraded="count", lost="count", quorums_fallen="text", services_ended="text"
)


class AftermathRow(NamedTuple):
    """One failure, with how many workloads meet each fate."""

    survived: bool
    replaced: int
    degraded: int
    lost: int
    quorums_fallen: tuple[str, ...]
    services_ended: tuple[str, ...]


def aftermath_row(failure: Aftermath) -> AftermathRow:
    """Count what a loss or an event does."""
    return AftermathRow(
        survived=failure.survived,
        replaced=len(failure.workloads("replaced")),
        degraded=len(failure.workloads("degraded")),
        lost=len(failure.workloads("lost")),
        quorums_fallen=failure.quorums_fallen,
        services_ended=failure.services_ended,
    )


def _cells(failure: Aftermath) -> tuple[object, ...]:
    row = aftermath_row(failure)
    return (
        "survives" if row.survived else "fails",
        row.replaced,
        row.degraded,
        row.lost,
        ", ".join(row.quorums_fallen) or None,
        ", ".join(row.services_ended) or None,
    )


def events(comparison: Comparison) -> Table:
    """One row for each timed failure of each scenario."""
    heads = [*columns(scenario="text", seconds="count", event="text", machines="text"), *_AFTERMATH]
    rows = []
    for scenario in comparison.rows:
        if scenario.timeline is None:
            continue
        for event in scenario.timeline.events:
            rows.append((scenario.name, event.at, event.action, listed(event.machines) or None, *_cells(event)))
    return Table("Timed failures", heads, rows)


def losses(drill: Drill) -> Table:
    """The losses that the fleet does not survive, then those that were not tried, then the rest."""
    failed: list[tuple[object, ...]] = []
    survived: list[tuple[object, ...]] = []
    for loss in drill.losses:
        group = survived if loss.survived else failed
        group.append((loss.domain, len(loss.machines), *_cells(loss)))
    unknown = [None] * (len(_AFTERMATH) - 1)
    untried = [(domain, None, "untried", *unknown) for domain in drill.untried]
    before_any = [("(before any loss)", 0, "fails", *unknown)] if drill.standing else []
    heads = [Column("domain"), Column("machines", "count"), *_AFTERMATH]
    return Table("Losses", heads, [*before_any, *failed, *untried, *survived])


def effects(drill: Drill) -> Table:
    """What each loss does to each workload, the worst first."""
    heads = [
        *columns(domain="text", workload="text", fate="state", before="count", failed="count", after="count"),
        *columns(rule="text", cause="text"),
    ]
    rows = (
        (loss.domain, each.workload, each.fate, each.before, each.failed, each.after, each.rule, each.cause)
        for fate in reversed(FATES)
        for loss in drill.losses
        for each in loss.effects
        if each.fate == fate
    )
    return Table("Effects", heads, rows)
