"""The public models, gathered here because `lazy_loader` exports only from inside its own package."""

from fleetplan_models.admission import Admission
from fleetplan_models.commitments import Reservation, SpendCommitment
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.conflict import Amendment, Cause, Remedy
from fleetplan_models.constraints import Compatibility, Layer
from fleetplan_models.cost import Chargeback, CostReport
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
from fleetplan_models.execution import Execution, Task, TaskReport
from fleetplan_models.explanation import Departure, Explanation, PlanExplanation, Retention, Room
from fleetplan_models.extras import MissingExtraError
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast import Forecast
from fleetplan_models.frontier import Frontier, FrontierRow
from fleetplan_models.imported import Imported
from fleetplan_models.machine import Catalog, Gpus, InstanceType, Machine
from fleetplan_models.maintenance import Maintenance, Round
from fleetplan_models.plan import Plan, Progress, Purchase
from fleetplan_models.policy import Cap, DisruptionBudget, Policy, Service
from fleetplan_models.relations import Colocation, Separation, Spread
from fleetplan_models.rollout import Action, Detour, Downtime, Migration
from fleetplan_models.selectors import Expression, WorkloadSelector
from fleetplan_models.state import Application, State
from fleetplan_models.tabular.table import Table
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
    "Chargeback",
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
    "Execution",
    "Explanation",
    "Expression",
    "Fleet",
    "Forecast",
    "Frontier",
    "FrontierRow",
    "Gpus",
    "Imported",
    "InputError",
    "InstanceType",
    "Layer",
    "Loss",
    "Machine",
    "Maintenance",
    "Migration",
    "MissingExtraError",
    "NotCarriedWarning",
    "Outdated",
    "Pace",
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
    "Task",
    "TaskReport",
    "Timeline",
    "Validation",
    "Verdict",
    "Violation",
    "Workload",
    "WorkloadSelector",
    "custom_filter",
    "custom_limit",
    "sorter",
]
