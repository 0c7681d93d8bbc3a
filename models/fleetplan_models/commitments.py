"""Reservations and spend commitments: what is paid for whether it is used or not."""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, TypeAdapter, WrapValidator, model_validator

from fleetplan_models.base import Model, Months, Name, Number, Share
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.workload import Range, count_or

_NUMBER: TypeAdapter[Decimal] = TypeAdapter(Number)
SomeMonths = Annotated[Months, Field(ge=1)]


class SpendRange(Model):
    """Any hourly spend from `min` to `max`."""

    min: Number
    max: Number

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self


def _spend(value: Any, _: object) -> Decimal | SpendRange:
    return SpendRange.model_validate(value) if isinstance(value, dict | SpendRange) else _NUMBER.validate_python(value)


Spend = Annotated[Number | SpendRange, WrapValidator(_spend)]


class Terms(Model):
    """What both kinds of commitment have.

    Attributes:
        name: What reports call it.
        region: The only region that it covers.
        term_months: How long one lasts that is made now.
        ends_after_month: In a forecast, the last month of one that is already made.
    """

    name: Name | None = None
    region: Name | None = None
    term_months: SomeMonths = 12
    ends_after_month: SomeMonths | None = None


class Reservation(Terms):
    """Machines of one type that are paid for, be they on or not.

    Attributes:
        instance_type: Their type.
        count: How many, or a range for the plan to choose from.
        price: What each costs an hour.
        zone: The only zone that it covers.
        flexible: Whether it covers every size of the type's family. By default, if it is with `aws` and has no zone.
        upfront: What each costs besides, once, at the start of the term.
    """

    instance_type: Name
    count: Annotated[int | Range, count_or(None, ranged=True)]
    price: Number
    zone: Name | None = None
    flexible: StrictBool | None = None
    upfront: Number = Decimal(0)

    @property
    def span(self) -> tuple[int, int]:
        """The least and the most machines that may be reserved."""
        return (self.count.min, self.count.max) if isinstance(self.count, Range) else (self.count, self.count)

    @property
    def rate(self) -> Fraction:
        """What one reserved machine costs an hour, with the money up front spread over the term."""
        return Fraction(self.price) + Fraction(self.upfront) / (self.term_months * HOURS_PER_MONTH)

    @property
    def title(self) -> str:
        """What messages call it."""
        place = self.zone or self.region
        return self.name or f"reserved {self.instance_type}" + (f" in {place}" if place else "")


class SpendCommitment(Terms):
    """A promise to spend so much an hour with one provider, in return for a discount.

    Attributes:
        provider: Whose machines it covers.
        spend: What is paid an hour, or a range for the plan to choose from.
        discount: The share of list prices that it takes off.
        types: Patterns of the only instance types that it covers.
        upfront_share: The share of the whole term's spend that is paid at its start. That changes no total.
    """

    provider: Name
    spend: Spend
    discount: Annotated[Number, Field(lt=1)]
    types: tuple[Name, ...] = ()
    upfront_share: Share = Decimal(0)

    @property
    def span(self) -> tuple[Decimal, Decimal]:
        """The least and the most that may be committed an hour."""
        return (self.spend.min, self.spend.max) if isinstance(self.spend, SpendRange) else (self.spend, self.spend)

    @property
    def title(self) -> str:
        """What messages call it."""
        on = f" on {', '.join(self.types)}" if self.types else ""
        return self.name or f"spend with {self.provider}{on}" + (f" in {self.region}" if self.region else "")


def kind_of_commitment(keys: Any) -> type[Reservation] | type[SpendCommitment]:
    """Return the kind of commitment that is written with these keys."""
    return SpendCommitment if {"spend", "discount"} & set(keys) else Reservation


def _commitment(value: Any, _: object) -> Any:
    if isinstance(value, SpendCommitment):
        return value
    return kind_of_commitment(value if isinstance(value, dict) else ()).model_validate(value)


Commitment = Annotated[Reservation | SpendCommitment, WrapValidator(_commitment)]
