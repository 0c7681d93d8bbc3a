"""Axes and lines in shares of a chart's width and height, so that a chart stretches and its text does not."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fleetplan_models.plan import Progress

Point = tuple[float, float]
_TICKS = 4
# As a share of the highest value.
_LEAST_SPAN = 0.01


class Axis(NamedTuple):
    """Round values, evenly spaced, from the first at one end to the last at the other."""

    ticks: Sequence[float]

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def _round_up(step: float) -> float:
    """Return the next number that is 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(step))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= step)


def axis(low: float, high: float, *, whole: bool = False) -> Axis:
    """Return an axis that spans two values, with whole ticks if `whole`."""
    # Values that differ only in their last digits would give ticks that all read the same.
    span = max(high - low, abs(high) * _LEAST_SPAN)
    step = _round_up(span / _TICKS or 1)
    if whole:
        step = max(step, 1)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return Axis([round(count * step, 12) for count in range(first, last + 1)])


class Line(NamedTuple):
    """One series of a chart."""

    style: str
    # An SVG path in a square of 100.
    path: str
    end: Point


class Chart(NamedTuple):
    """Lines on two axes."""

    x: Axis
    y: Axis
    lines: list[Line]


def _steps(style: str, points: Sequence[Point], x: Axis, y: Axis) -> Line:
    (left, top), *rest = [(100 * x.share(across), 100 - 100 * y.share(up)) for across, up in points]
    path = f"M{left:.2f} {top:.2f}" + "".join(f"H{across:.2f}V{down:.2f}" for across, down in rest)
    return Line(style, path, points[-1])


def search_chart(steps: Sequence[Progress]) -> Chart:
    """Return the best value and the proved bound over time, each held until its next step."""
    series = {
        "bound": [(step.seconds, step.bound) for step in steps if step.bound is not None],
        "best": [(step.seconds, step.value) for step in steps if step.value is not None],
    }
    values = [value for points in series.values() for _, value in points]
    x = axis(steps[0].seconds, steps[-1].seconds)
    y = axis(min(values), max(values), whole=all(value % 1 == 0 for value in values))
    return Chart(x, y, [_steps(style, points, x, y) for style, points in series.items() if points])


def curve_chart(points: Sequence[Point], marked: Point) -> Chart:
    """Return one line straight through some points, whose `end` is the marked one."""
    across, up = zip(*points, strict=True)
    x, y = axis(min(across), max(across)), axis(min(up), max(up))
    path = "M" + "L".join(f"{100 * x.share(left):.2f} {100 - 100 * y.share(top):.2f}" for left, top in points)
    return Chart(x, y, [Line("best", path, marked)])


class Stacks(NamedTuple):
    """A column of stacked amounts for each of some numbered slots, with a style for each layer."""

    y: Axis
    styles: Sequence[str]
    amounts: Mapping[int, Sequence[float]]


def stacks(styles: Sequence[str], amounts: Mapping[int, Sequence[float]]) -> Stacks:
    """Return columns that rise from 0."""
    return Stacks(axis(0, max(map(sum, amounts.values()), default=0)), styles, amounts)
