"""What a fleet costs before and after a plan, and what it gets for the money."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer

from fleetplan_models.base import Model
from fleetplan_models.display import Displayed

# Decimal text in JSON, so that no reader takes it for a binary fraction.
Money = Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:f}", return_type=str, when_used="json")]

# The keys of a breakdown for cost that has no name of its own.
UNNAMED = "(none)"
IDLE = "(idle)"
UNUSED_COMMITMENTS = "(unused commitments)"


class CostChange(Model):
    """An amount before a plan and after it."""

    before: Money
    after: Money


class Coverage(Model):
    """One commitment in one state, per hour. `used` and `wasted` add up to `paid`."""

    paid: Money
    used: Money
    wasted: Money
    # Of a reservation: how many machines it pays for, and how many it covers.
    count: int | None = None
    covered: int | float | None = None


class CommitmentUse(Model):
    """How well one commitment is used, before a plan and after it."""

    kind: Literal["reservation", "spend"]
    name: str | None = None
    instance_type: str | None = None
    zone: str | None = None
    provider: str | None = None
    before: Coverage
    after: Coverage


class Stranded(Model):
    """What is left of a resource beyond the share left of each machine's scarcest, after the plan."""

    resource: str
    # In millicores, MiB or thousandths of a GPU, and as a share of all that is on.
    amount: int
    share: float


class Use(Model):
    """The machines that are on, their replicas (daemons aside), and the share in use of each resource they have."""

    machines: int
    replicas: int
    shares: dict[str, float]


class UseChange(Model):
    """A zone's use, before a plan and after it."""

    before: Use
    after: Use


class CostReport(Model):
    """The bill before a plan and after it, whole and in parts."""

    currency: str | None = None
    hourly: CostChange
    monthly: CostChange
    # Per hour. Each adds up to `hourly`.
    by_provider: dict[str, CostChange] = Field(default_factory=dict)
    by_type: dict[str, CostChange] = Field(default_factory=dict)
    by_service: dict[str, CostChange] = Field(default_factory=dict)
    # In file order.
    commitments: tuple[CommitmentUse, ...] = ()
    # The most stranded first.
    stranded: tuple[Stranded, ...] = ()
    use_by_zone: dict[str, UseChange] = Field(default_factory=dict)


class Charge(Model):
    """One row of a chargeback."""

    name: str
    hourly: Money
    monthly: Money


class Chargeback(Displayed, Model):
    """A bill, shared out by one key. Its rows add up to `hourly`, and as a number it is that amount."""

    by: str
    hourly: Money
    monthly: Money
    currency: str | None = None
    # The dearest first, and then what nobody is charged for.
    rows: tuple[Charge, ...]

    def __float__(self) -> float:
        return float(self.hourly)
