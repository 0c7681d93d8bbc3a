"""`terraform plan` for placement.

Each public name is imported on first use, so that `import fleetplan` loads no solver.
"""

import ast
import inspect
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from fleetplan_models.display import register_views

if TYPE_CHECKING:
    from fleetplan.explainer.amend import apply_remedy
    from fleetplan.explainer.explain import explain
    from fleetplan.explainer.explain_plan import explain_plan
    from fleetplan.explainer.plugins import load_plugins
    from fleetplan.fleet.documents.plans import read_plan as load_plan
    from fleetplan.fleet.documents.plans import write_plan as save_plan
    from fleetplan.fleet.documents.write import write_fleet as save
    from fleetplan.fleet.state.store import read_state, state_path
    from fleetplan.importers.csv import import_csv
    from fleetplan.importers.juju import import_juju
    from fleetplan.importers.kubernetes import import_kubernetes
    from fleetplan.importers.yah import (
        CloudConfig,
        MachineConfig,
        PlacementError,
        RequiredSpec,
        WorkloadSpec,
        import_yah,
    )
    from fleetplan.operations.apply.apply import apply
    from fleetplan.operations.drain import drain
    from fleetplan.operations.frontier import frontier
    from fleetplan.operations.load import load, validate
    from fleetplan.operations.maintain.maintain import maintain
    from fleetplan.operations.migrate import migrate
    from fleetplan.operations.plan.plan import plan
    from fleetplan.operations.room.make_room import make_room
    from fleetplan.operations.room.room import room
    from fleetplan.operations.whatif.drill import drill
    from fleetplan.operations.whatif.sweep import compare, sweep
    from fleetplan.solve.admission.admit import admit
    from fleetplan.solve.admission.batch import admit_batch
    from fleetplan.solve.admission.compatibility import resolve
    from fleetplan.verifier import verify
    from fleetplan.views.html.page import save_report
    from fleetplan.views.tables.table import Table
    from fleetplan.views.terminal.runbook import runbook
    from fleetplan_models.admission import Admission
    from fleetplan_models.comparison import Comparison, ScenarioResult
    from fleetplan_models.conflict import Amendment, Cause, Remedy
    from fleetplan_models.constraints import Compatibility, Layer
    from fleetplan_models.cost import CostReport
    from fleetplan_models.custom import (
        Context,
        CustomFilter,
        CustomLimit,
        PluginError,
        Sorter,
        custom_filter,
        custom_limit,
        sorter,
    )
    from fleetplan_models.drill import Drill, Effect, Event, Loss, Timeline
    from fleetplan_models.errors import Diagnostic, InputError
    from fleetplan_models.explanation import Departure, Explanation, PlanExplanation, Retention, Room
    from fleetplan_models.extras import MissingExtraError
    from fleetplan_models.fleet import Fleet
    from fleetplan_models.frontier import Frontier, FrontierRow
    from fleetplan_models.imported import Imported
    from fleetplan_models.machine import Catalog, Gpus, InstanceType, Machine
    from fleetplan_models.maintenance import Maintenance, Round
    from fleetplan_models.plan import Plan, Progress, Purchase
    from fleetplan_models.policy import Cap, DisruptionBudget, Policy, Reservation, Service, SpendCommitment
    from fleetplan_models.relations import Colocation, Separation, Spread
    from fleetplan_models.rollout import Action, Detour, Downtime, Migration
    from fleetplan_models.selectors import Expression, WorkloadSelector
    from fleetplan_models.state import Application, State
    from fleetplan_models.validation import NotCarriedWarning, Validation
    from fleetplan_models.verdicts import Verdict, Violation
    from fleetplan_models.workload import Outdated, Pace, Preference, Range, Required, Workload

__all__ = [
    "Action",
    "Admission",
    "Amendment",
    "Application",
    "Cap",
    "Catalog",
    "Cause",
    "CloudConfig",
    "Colocation",
    "Comparison",
    "Compatibility",
    "Context",
    "CostReport",
    "CustomFilter",
    "CustomLimit",
    "Departure",
    "Detour",
    "Diagnostic",
    "DisruptionBudget",
    "Downtime",
    "Drill",
    "Effect",
    "Event",
    "Explanation",
    "Expression",
    "Fleet",
    "Frontier",
    "FrontierRow",
    "Gpus",
    "Imported",
    "InputError",
    "InstanceType",
    "Layer",
    "Loss",
    "Machine",
    "MachineConfig",
    "Maintenance",
    "Migration",
    "MissingExtraError",
    "NotCarriedWarning",
    "Outdated",
    "Pace",
    "PlacementError",
    "Plan",
    "PlanExplanation",
    "PluginError",
    "Policy",
    "Preference",
    "Progress",
    "Purchase",
    "Range",
    "Remedy",
    "Required",
    "RequiredSpec",
    "Reservation",
    "Retention",
    "Room",
    "Round",
    "ScenarioResult",
    "Separation",
    "Service",
    "Sorter",
    "SpendCommitment",
    "Spread",
    "State",
    "Table",
    "Timeline",
    "Validation",
    "Verdict",
    "Violation",
    "Workload",
    "WorkloadSelector",
    "WorkloadSpec",
    "admit",
    "admit_batch",
    "apply",
    "apply_remedy",
    "compare",
    "custom_filter",
    "custom_limit",
    "drain",
    "drill",
    "explain",
    "explain_plan",
    "frontier",
    "import_csv",
    "import_juju",
    "import_kubernetes",
    "import_yah",
    "load",
    "load_plan",
    "load_plugins",
    "maintain",
    "make_room",
    "migrate",
    "plan",
    "read_state",
    "resolve",
    "room",
    "runbook",
    "save",
    "save_plan",
    "save_report",
    "sorter",
    "state_path",
    "sweep",
    "validate",
    "verify",
]

register_views("fleetplan.views.html.notebook")


@cache
def _homes() -> dict[str, tuple[str, str]]:
    """Return the module and the name there of each import above, so that those are the only list to keep."""
    tree = ast.parse(inspect.getsource(import_module(__name__)))
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return {alias.asname or alias.name: (str(node.module), alias.name) for node in imports for alias in node.names}


def __dir__() -> list[str]:
    return list(__all__)


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'fleetplan' has no attribute {name!r}")
        module, inner_name = _homes()[name]
        globals()[name] = getattr(import_module(module), inner_name)
        return globals()[name]
