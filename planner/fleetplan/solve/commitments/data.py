"""What the choice of commitments is made from."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from fleetplan.problem.pricing import Pricing


class Option(NamedTuple):
    """A commitment that may be made. Its unit is a reserved machine, or an hour's list price that spend covers.

    Attributes:
        whole: Whether it is a reservation, whose amounts are whole.
        position: Its place among each period's reservations, or else among its spend commitments.
        rate: What one unit costs an hour.
        term: How many months it lasts.
        room: By month, counted from 1: the most units that may be held.
    """

    whole: bool
    position: int
    rate: float
    term: int
    room: Mapping[int, float]


class Load(NamedTuple):
    """The machines of one period.

    Attributes:
        future: The number of its future.
        month: Counted from 1. It may lie past the future's horizon.
        hours: Its hours, times its future's weight.
        pricing: Its tariffs and commitments, with each option as a range from 0.
        usages: The fleets that could serve it, each as machines by tariff.
        budget: The most that it may cost an hour.
    """

    future: int
    month: int
    hours: float
    pricing: Pricing
    usages: Sequence[Mapping[int, int]]
    budget: Fraction | None


class Start(NamedTuple):
    """When an option is taken up. In month 1 that is the same in every future, and `future` is None."""

    option: int
    future: int | None
    month: int


class Horizon(NamedTuple):
    """The months in which commitments may be made.

    Attributes:
        options: The commitments.
        last_months: For each future, the last such month.
        month_hours: For each future, a month's hours times its weight.
    """

    options: Sequence[Option]
    last_months: Sequence[int]
    month_hours: Sequence[float]

    def starts(self) -> list[Start]:
        """Return every way to take up an option."""
        later = [(future, month) for future, last in enumerate(self.last_months) for month in range(2, last + 1)]
        times = [(None, 1), *later] if any(self.last_months) else []
        return [Start(option, future, month) for option in range(len(self.options)) for future, month in times]

    def running(self, option: int, future: int, month: int) -> list[Start]:
        """Return the starts whose terms hold in one month of one future."""
        first = max(1, month - self.options[option].term + 1)
        months = range(first, min(month, self.last_months[future]) + 1)
        return [Start(option, None if begun == 1 else future, begun) for begun in months]

    def months_of(self, start: Start) -> list[tuple[int, int]]:
        """Return the futures and months of the horizon that a start's term covers."""
        futures = range(len(self.last_months)) if start.future is None else [start.future]
        end = start.month + self.options[start.option].term - 1
        return [(each, month) for each in futures for month in range(start.month, min(end, self.last_months[each]) + 1)]

    def is_outlasted_by(self, start: Start) -> bool:
        """Return whether a start's term runs past the horizon of some future."""
        last = min(self.last_months) if start.future is None else self.last_months[start.future]
        return start.month + self.options[start.option].term - 1 > last
