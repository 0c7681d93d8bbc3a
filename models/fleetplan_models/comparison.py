"""A sweep's result: each scenario against the base."""

from typing import Literal

from pydantic import Field

from fleetplan_models.base import Model
from fleetplan_models.display import Displayed
from fleetplan_models.drill import Timeline
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Format
from fleetplan_models.goals import Goal
from fleetplan_models.limits import FORMAT
from fleetplan_models.plan import Note, Plan, Status

# `error`: the scenario's process failed. `pending`: the sweep was interrupted first.
ScenarioStatus = Literal[Status, "error", "pending"]
BASE = "base"


class ScenarioResult(Model):
    """One row of a comparison. The figures are None where there is no plan."""

    name: str
    status: ScenarioStatus
    description: str | None = None
    # This row's values from its scenario's matrix.
    values: dict[str, bool | int | float | str] = Field(default_factory=dict)
    # Its ranks, if they are not the comparison's.
    goals: tuple[str, ...] | None = None
    # The earlier row with an equal fleet, whose plan this one shares.
    same_as: str | None = None
    # Per hour. A change is against the base.
    cost: float | None = None
    cost_change: float | None = None
    # The machines that are on after the plan, spares too.
    machines: int | None = None
    machines_change: int | None = None
    moves: int | None = None
    moves_change: int | None = None
    # Of the first goal that is not proved; 0 when all are.
    gap: float | None = None
    gap_goal: Goal | None = None
    cause: str | None = None
    # Those of its plan, such as what repacking could save.
    notes: tuple[Note, ...] = ()
    # Whether its expectations hold; None if it has none. `unmet` has a sentence for each that does not.
    met: bool | None = None
    unmet: tuple[str, ...] = ()
    timeline: Timeline | None = None
    seconds: float = 0.0
    # Whether it was taken from an interrupted sweep.
    resumed: bool = False
    # In memory only: a sweep's JSON holds no plans.
    plan: Plan | None = Field(default=None, exclude=True, repr=False)

    @property
    def succeeded(self) -> bool:
        """Whether the scenario has a whole plan."""
        return self.status in ("optimal", "feasible")

    @property
    def answered(self) -> bool:
        """Whether the scenario ended with a plan or with a reason why there is none."""
        return self.status not in ("unknown", "error", "pending")


class Comparison(Displayed, Model):
    """The base and its scenarios, each with its result. Index it by a scenario's name."""

    format: Format = FORMAT
    kind: Literal["sweep"] = "sweep"
    title: str | None = None
    # The ranks that the rows were planned by, in order.
    goals: tuple[str, ...] = ()
    currency: str | None = None
    # Per hour: the base fleet's bill as it stands, before any plan.
    cost_today: float | None = None
    base: ScenarioResult
    scenarios: tuple[ScenarioResult, ...] = ()

    @property
    def rows(self) -> tuple[ScenarioResult, ...]:
        """The base, then each scenario."""
        return (self.base, *self.scenarios)

    @property
    def passed(self) -> bool:
        """Whether every row has an answer and meets its expectations."""
        return all(row.answered and not row.unmet for row in self.rows)

    def __getitem__(self, name: str) -> ScenarioResult:
        rows = {row.name: row for row in self.rows}
        if name not in rows:
            raise KeyError(f"no scenario is named {name!r}{did_you_mean(name, rows)}")
        return rows[name]

    def to_json(self) -> str:
        """Return it as the JSON that `--json` prints."""
        return self.model_dump_json(exclude_none=True)
