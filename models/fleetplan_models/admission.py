"""The answer to an admission."""

from typing import Literal

from pydantic import Field

from fleetplan_models.base import Model
from fleetplan_models.display import Displayed
from fleetplan_models.plan import Plan, Purchase
from fleetplan_models.verdicts import Verdict


class Admission(Displayed, Model):
    """Where a workload's missing replicas go, or why they are refused."""

    status: Literal["admitted", "refused"]
    workload: str
    # Where the replicas that it lacked go; empty on a refusal.
    machines: tuple[str, ...] = ()
    # Workloads that it must share a machine with, and where their new replicas go.
    companions: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # The devices of each new replica, parallel to `machines` and `companions`.
    gpu_devices: dict[str, tuple[tuple[int, ...], ...]] = Field(default_factory=dict)
    buy: tuple[Purchase, ...] = ()
    # What the workload asks of a machine, in one line.
    summary: str = ""
    # On a refusal: the cause in one line, and what blocks the next replica on each candidate.
    reason: str | None = None
    candidates: dict[str, tuple[Verdict, ...]] = Field(default_factory=dict)
    # From `make_room`: the plan with the fewest moves that places the workload, or its conflict.
    plan: Plan | None = None

    @property
    def admitted(self) -> bool:
        """Whether every replica that it lacked has a place."""
        return self.status == "admitted"
