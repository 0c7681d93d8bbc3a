"""A sweep's scenarios, and what a drill's losses do."""

from fleetplan.views.tables.costs import monthly
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.drill import Aftermath, Drill, Fate
from fleetplan_models.tabular.columns import Column, columns, details
from fleetplan_models.tabular.table import Table
from fleetplan_models.words import listed

FATES: tuple[Fate, ...] = ("replaced", "degraded", "lost")
_AFTERMATH = [
    Column("outcome", "state"),
    *(Column(fate, "count") for fate in FATES),
    *columns(quorums_fallen="text", services_ended="text"),
]
_SCENARIO = [
    *columns(scenario="text", status="state"),
    *details(cost="number", cost_change="number"),
    *columns(monthly="money", monthly_change="change", machines="count"),
    *details(machines_change="count"),
    *columns(moves="count"),
    *details(moves_change="count"),
    *columns(gap="share"),
    *details(gap_goal="text"),
    *columns(expectations="state", unmet="text", cause="text"),
    *details(description="text", seconds="number", resumed="flag"),
]


def _scenario(row: ScenarioResult) -> list[object]:
    derived = {
        "scenario": row.name,
        "monthly": None if row.cost is None else monthly(row.cost),
        "monthly_change": None if row.cost_change is None else monthly(row.cost_change),
        "expectations": None if row.met is None else "met" if row.met else "broken",
        "unmet": "; ".join(row.unmet) or None,
    }
    return [derived[name] if name in derived else getattr(row, name) for name, _, _ in _SCENARIO]


def scenarios(comparison: Comparison) -> Table:
    """The base, then each scenario. Each key of a matrix has a column `matrix_KEY`."""
    keys = dict.fromkeys(key for row in comparison.rows for key in row.values)
    numeric = {key: all(type(row.values.get(key, 0)) in (int, float) for row in comparison.rows) for key in keys}
    matrix = [Column(f"matrix_{key}", "number" if numeric[key] else "text", detail=True) for key in keys]
    rows = ((*_scenario(row), *map(row.values.get, keys)) for row in comparison.rows)
    return Table("Scenarios", [*_SCENARIO, *matrix], rows)


def _aftermath(failure: Aftermath) -> tuple[object, ...]:
    return (
        "survives" if failure.survived else "fails",
        *(len(failure.workloads(fate)) for fate in FATES),
        ", ".join(failure.quorums_fallen) or None,
        ", ".join(failure.services_ended) or None,
    )


def events(comparison: Comparison) -> Table:
    heads = [*columns(scenario="text", seconds="count", event="text", machines="text"), *_AFTERMATH]
    rows = (
        (row.name, event.at, event.action, listed(event.machines) or None, *_aftermath(event))
        for row in comparison.rows
        for event in (row.timeline.events if row.timeline else ())
    )
    return Table("Timed failures", heads, rows)


def losses(drill: Drill) -> Table:
    """The losses that the fleet does not survive, then those that were not tried, then the rest."""
    tried = [(loss.domain, len(loss.machines), *_aftermath(loss)) for loss in drill.losses]
    untried = [(domain, None, "untried", *[None] * (len(_AFTERMATH) - 1)) for domain in drill.untried]
    rows = sorted([*tried, *untried], key=lambda row: ("fails", "untried", "survives").index(row[2]))
    return Table("Losses", [*columns(domain="text", machines="count"), *_AFTERMATH], rows)


def effects(drill: Drill) -> Table:
    """What each loss does to each workload, the worst first."""
    heads = [
        *columns(domain="text", workload="text", fate="state", before="count", failed="count", after="count"),
        *columns(rule="text", cause="text"),
    ]
    found = [(loss.domain, effect) for loss in drill.losses for effect in loss.effects]
    rows = (
        (domain, each.workload, each.fate, each.before, each.failed, each.after, each.rule, each.cause)
        for domain, each in sorted(found, key=lambda entry: -FATES.index(entry[1].fate))
    )
    return Table("Effects", heads, rows)
