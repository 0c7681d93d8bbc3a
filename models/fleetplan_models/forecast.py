"""What a forecast answers: the cost of each month, what to order, and what to commit to."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, SerializerFunctionWrapHandler, model_serializer, model_validator

from fleetplan_models.base import Model
from fleetplan_models.conflict import Cause, Remedy
from fleetplan_models.cost import Money
from fleetplan_models.display import Displayed
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Format
from fleetplan_models.limits import FORMAT
from fleetplan_models.machine import Market
from fleetplan_models.plan import Plan, Status


class PeriodResult(Model):
    """Some hours of one month: a profile or an event."""

    name: str
    hours: float
    status: Status
    hourly: Money | None = None
    machines: int | None = None


class Month(Model):
    """One month. Its figures are None if one of its periods has no plan.

    Attributes:
        month: Counted from 1.
        status: The worst of its periods'.
        cost: Its bill.
        on_demand: What its machines would cost at list prices, spot machines aside.
        covered: The part of that which commitments pay for.
        machines: The most that are on in any period.
        replicas: The most that run in any period, daemons aside.
        periods: Its profiles and events. They are left out of a mean over futures.
    """

    month: int
    status: Status
    cost: Money | None = None
    on_demand: Money | None = None
    covered: Money | None = None
    machines: int | None = None
    replicas: int | None = None
    periods: tuple[PeriodResult, ...] = ()

    @model_serializer(mode="wrap")
    def _with_cost(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """`cost` is always written, as null for a month with no plan."""
        return {"month": self.month, "status": self.status, "cost": None, **serialize(self)}


class Order(Model):
    """Like machines that join the fleet in one month."""

    month: int
    # The month at whose start they must be ordered.
    order_by: int
    count: int
    instance_type: str
    zone: str | None = None
    market: Market = "on-demand"
    pool: str | None = None


class Commit(Model):
    """A commitment to make at the start of a month.

    Attributes:
        commitment: Its index among the fleet's commitments.
        name: What it is.
        month: When to make it.
        amount: Machines, or spend an hour. In month 1 it includes the least of the range.
        added: The part of the amount that the forecast chose above that least.
        term_months: How long it lasts.
        total: What the added part costs over its whole term.
        upfront: The part of that which is paid at once.
    """

    commitment: int
    name: str
    month: int
    amount: int | float
    added: int | float
    term_months: int
    total: Money
    upfront: Money


class Outcome(Model):
    """How one of the fleet's commitments does over the horizon, as a mean over futures.

    Attributes:
        commitment: Its index among the fleet's commitments; None for one that an edit adds.
        name: What it is.
        paid: What it costs.
        saved: The list prices that it covers, less that cost.
        coverage: The share of all on-demand list prices that it covers.
        use: The share of it that is used.
        break_even: The share that must be used for it to pay.
    """

    commitment: int | None
    name: str
    paid: Money
    saved: Money
    coverage: float
    use: float
    break_even: float | None = None


class Sensitivity(Model):
    """The total under other amounts of one commitment in month 1, with all else as chosen."""

    commitment: int
    name: str
    unit: Literal["machines", "spend an hour"]
    chosen: float
    amounts: tuple[float, ...] = Field(min_length=1)
    totals: tuple[float, ...]

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.amounts) != len(self.totals) or self.chosen not in self.amounts:
            raise ValueError("needs a total for each amount, and the chosen amount among them")
        return self

    @property
    def total(self) -> float:
        """The total at the chosen amount."""
        return self.totals[self.amounts.index(self.chosen)]


class Shortfall(Model):
    """The first period with no plan, and why."""

    month: int
    period: str
    future: str
    status: Status
    conflict: tuple[Cause, ...] = ()
    remedies: tuple[Remedy, ...] = ()


class FutureResult(Model):
    """One future, under the commitments of month 1 that all share and the later ones that suit it."""

    name: str
    weight: float
    total: Money | None = None
    # With nothing committed beyond what the fleet already has.
    uncommitted_total: Money | None = None
    first_shortfall: int | None = None
    months: tuple[Month, ...]
    commit: tuple[Commit, ...] = ()
    orders: tuple[Order, ...] = ()


class Forecast(Displayed, Model):
    """A fleet, month by month. With several futures its figures are weighted means, and its steps those that all share.

    Totals are None unless every month has a plan.
    """

    format: Format = FORMAT
    kind: Literal["forecast"] = "forecast"
    title: str | None = None
    currency: str | None = None
    status: Status
    total: Money | None = None
    uncommitted_total: Money | None = None
    # No choice of commitments and plans costs less, given the machines that each month inherits.
    bound: Money | None = None
    gap: float | None = None
    first_shortfall: int | None = None
    shortfall: Shortfall | None = None
    months: tuple[Month, ...] = Field(min_length=1)
    commit: tuple[Commit, ...] = ()
    orders: tuple[Order, ...] = ()
    outcomes: tuple[Outcome, ...] = ()
    sensitivities: tuple[Sensitivity, ...] = ()
    futures: tuple[FutureResult, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()

    _plans: Mapping[tuple[str, int, str], Plan] = PrivateAttr(default_factory=dict)

    @model_serializer(mode="wrap")
    def _with_verdict(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """These two are always written, as null where there is none."""
        written: dict[str, Any] = serialize(self)
        return written | {key: written.get(key) for key in ("total", "first_shortfall")}

    @property
    def succeeded(self) -> bool:
        """Whether every period has a plan."""
        return self.status in ("optimal", "feasible")

    def with_plans(self, plans: Mapping[tuple[str, int, str], Plan]) -> Self:
        """Return a copy that knows its plans.

        Args:
            plans: By future, month and period.
        """
        copy = self.model_copy()
        copy._plans = plans
        return copy

    def plan(self, month: int, period: str | None = None, future: str | None = None) -> Plan:
        """Return the plan of one period, which knows its fleet. A forecast that was read from a file has none.

        Args:
            month: Counted from 1.
            period: The name of a profile or an event; the month's first by default.
            future: The name of a future; the first by default.
        """
        for (in_future, in_month, name), plan in self._plans.items():
            if in_month == month and period in (None, name) and future in (None, in_future):
                return plan
        raise InputError(f"the forecast holds no plan for month {month}" + (f", {period}" if period else ""))

    def to_json(self) -> str:
        """Return it as the JSON that `--json` prints."""
        return self.model_dump_json(exclude_none=True)
