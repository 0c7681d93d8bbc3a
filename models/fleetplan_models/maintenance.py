"""Rounds in which machines are taken down, each once."""

from typing import Literal

from pydantic import Field

from fleetplan_models.base import Model
from fleetplan_models.conflict import Cause
from fleetplan_models.errors import Diagnostic
from fleetplan_models.fleet import Format
from fleetplan_models.limits import FORMAT
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action


class Round(Model):
    """Machines that are down, or are replaced, at the same time."""

    machines: tuple[str, ...]
    # To carry out before the machines go down, and how many replicas that moves.
    # Where machines are replaced, these waves buy the new ones first and release the old ones last.
    waves: tuple[tuple[Action, ...], ...] = ()
    moves: int = 0
    # By workload: the replicas that stay on these machines, and are down within their budget.
    down: dict[str, int] = Field(default_factory=dict)
    # The new machines, parallel to `machines`, if those are replaced.
    replaced_by: tuple[str, ...] = ()


class Maintenance(Model):
    """A schedule that takes each machine down once."""

    format: Format = FORMAT
    # `optimal` has the fewest rounds, `partial` and `blocked` skip some or all machines, `unknown` ran out of time.
    status: Literal["optimal", "feasible", "partial", "blocked", "unknown"]
    rounds: tuple[Round, ...] = ()
    # No schedule for the machines that are not skipped has fewer rounds.
    fewest_rounds: int = 0
    # After the last round: the way back to the first placement, where the moves have left an end rule broken.
    restore: tuple[tuple[Action, ...], ...] = ()
    skipped: tuple[str, ...] = ()
    conflict: tuple[Cause, ...] = ()
    # The most machines that a round could take.
    max_down: int | None = None
    # What was broken before, and still is; and what `validate` says of the fleet.
    standing: tuple[Cause, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()
    # The whole schedule, to verify, apply or execute. It is `partial` if machines are skipped, and no part of the JSON.
    plan: Plan | None = Field(default=None, exclude=True, repr=False)

    @property
    def succeeded(self) -> bool:
        """Whether every machine has its round."""
        return self.status in ("optimal", "feasible")
