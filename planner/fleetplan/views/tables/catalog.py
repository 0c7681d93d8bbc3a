"""Which tables each kind of value has."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from fleetplan.views.tables import (
    changes,
    costs,
    drills,
    explanations,
    findings,
    fleets,
    forecasts,
    plans,
    rollouts,
    sweeps,
)
from fleetplan_models.admission import Admission
from fleetplan_models.comparison import Comparison
from fleetplan_models.cost import Chargeback
from fleetplan_models.drill import Drill
from fleetplan_models.errors import InputError, did_you_mean
from fleetplan_models.explanation import Explanation, PlanExplanation, Room
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast import Forecast
from fleetplan_models.frontier import Frontier
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.table import Table

Maker = TypeVar("Maker")

# The first of each is the main one.
TABLES: Mapping[type, Mapping[str, Callable[[Any], Table]]] = {
    Fleet: {"machines": fleets.machines, "workloads": fleets.workloads, "offers": fleets.offers},
    Plan: {
        "placement": plans.placement,
        "changes": changes.changes,
        "workloads": changes.workloads,
        "machines": plans.machines,
        "goals": plans.goals,
        "ranks": plans.ranks,
        "risks": findings.risks,
        "warnings": findings.warnings,
        "standing": findings.standing,
        "notes": findings.notes,
        "new_commitments": findings.new_commitments,
        "pools": findings.pools,
        "waves": rollouts.waves,
        "actions": rollouts.actions,
        "downtime": rollouts.downtime,
        "detours": rollouts.detours,
        **{f"cost_by_{by}": partial(costs.breakdown, by=by) for by in costs.SPLITS},
        "commitments": costs.commitments,
        "zones": costs.zones,
        "progress": plans.progress,
        "fallbacks": plans.fallbacks,
        "conflict": plans.conflict,
        "remedies": plans.remedies,
        "left_out": plans.left_out,
    },
    Explanation: {"machines": explanations.machines, "rules": explanations.rules, "offers": explanations.offers},
    PlanExplanation: {"moved": explanations.moved, "kept": explanations.kept},
    Admission: {"replicas": explanations.admitted, "machines": explanations.machines, "rules": explanations.rules},
    Room: {"room": explanations.room},
    Chargeback: {"charges": costs.chargeback},
    Forecast: {
        "months": forecasts.months,
        "commit": forecasts.commit,
        "outcomes": forecasts.outcomes,
        "orders": forecasts.orders,
        "futures": forecasts.futures,
        "periods": forecasts.periods,
        "shortfall": forecasts.shortfall,
        "sensitivity": forecasts.sensitivity,
    },
    Frontier: {"frontier": costs.frontier},
    Comparison: {"scenarios": sweeps.scenarios, "events": drills.events},
    Drill: {"losses": drills.losses, "effects": drills.effects},
}


def choose(makers: Mapping[type, Mapping[str, Maker]], value: object, name: str | None, noun: str) -> Maker:
    """Return what makes a value's table or plot of that name, or its main one."""
    named = next((named for kind, named in makers.items() if isinstance(value, kind)), None)
    if not named:
        raise InputError(f"{type(value).__name__} has no {noun}s")
    if name is None:
        return next(iter(named.values()))
    if name not in named:
        known = f"{type(value).__name__} has no {noun} {name!r}, only {', '.join(named)}"
        raise InputError(known + did_you_mean(str(name), named))
    return named[name]


def table(value: object, name: str | None = None) -> Table:
    """Return a value's table of that name, or its main one."""
    return choose(TABLES, value, name, "table")(value)
