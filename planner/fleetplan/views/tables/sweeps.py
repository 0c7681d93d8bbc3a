"""A sweep's scenarios."""

from fleetplan.views.tables.costs import monthly, priced
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.tabular.columns import Column, columns, details
from fleetplan_models.tabular.table import Table

_EXPECTATIONS = {None: None, True: "met", False: "broken"}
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
    *details(goals="text", same_as="text", notes="text"),
]


def _scenario(row: ScenarioResult, goals: tuple[str, ...]) -> list[object]:
    cells = {
        **dict(row),
        "scenario": row.name,
        "monthly": None if row.cost is None else monthly(row.cost),
        "monthly_change": None if row.cost_change is None else monthly(row.cost_change),
        "expectations": _EXPECTATIONS[row.met],
        "unmet": "; ".join(row.unmet) or None,
        "goals": ", ".join(row.goals or goals) or None,
        "notes": " ".join(note.message for note in row.notes) or None,
    }
    return [cells[column.name] for column in _SCENARIO]


def _matrix_column(comparison: Comparison, key: str) -> Column:
    numeric = all(type(row.values.get(key, 0)) in (int, float) for row in comparison.rows)
    return Column(f"matrix_{key}", "number" if numeric else "text", detail=True)


def scenarios(comparison: Comparison) -> Table:
    """The base, then each scenario. Each key of a matrix has a column `matrix_KEY`."""
    keys = dict.fromkeys(key for row in comparison.rows for key in row.values)
    matrix = [_matrix_column(comparison, key) for key in keys]
    rows = ((*_scenario(row, comparison.goals), *map(row.values.get, keys)) for row in comparison.rows)
    return Table(priced("Scenarios", comparison.currency), [*_SCENARIO, *matrix], rows)
