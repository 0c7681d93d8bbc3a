"""Every machine as one square, zone by zone, before and after a plan."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from fleetplan.views.tables.fill import Fill, Load
from fleetplan_models.text import percent

# The fills at which a square takes the next shade.
STEPS = (0.25, 0.5, 0.75, 0.9)
_MOST_ZONES = 12
_MOST_LETTERS = 28
# Up to these many machines, squares carry names, then are large, then medium.
_SIZES = ((48, "named"), (400, "large"), (4000, "medium"))


class Square(NamedTuple):
    """One machine in one state. `style` holds its CSS classes, and `hint` shows under the pointer."""

    name: str
    style: str
    label: str
    hint: str


class Panel(NamedTuple):
    """A zone's machines in one state, and how many are on."""

    on: int
    # The mean fill of the machines that are on and state a size.
    fill: float | None
    squares: list[Square]


class Zone(NamedTuple):
    """One row of the map."""

    name: str
    before: Panel
    after: Panel


class FillMap(NamedTuple):
    """The whole map, with the CSS classes that its legend needs."""

    size: str
    zones: list[Zone]
    styles: set[str]
    # How many letters of its name a named square has room for.
    letters: int

    @property
    def greenfield(self) -> bool:
        return not any(zone.before.on for zone in self.zones)


def _square(fill: Fill, load: Load | None) -> Square:
    name = fill.machine.name
    if load is None:
        return Square(name, "released", "released", f"{name}: released")
    share = load.fill
    new = " bought" if fill.before is None else ""
    if share is None:
        return Square(name, f"unsized{new}", "no size", f"{name}: states no size")
    shade = "over" if share > 1 else f"f{bisect_right(STEPS, share)}"
    shares = ", ".join(f"{resource} {percent(each)}" for resource, each in load.shares.items())
    return Square(name, shade + new, percent(share), f"{name}: {shares}")


def _fullest_first(load: Load | None) -> float:
    """A sort key that puts released machines last."""
    if load is None:
        return math.inf
    return -(load.fill or 0)


def _panel(fills: Sequence[Fill], load_of: Callable[[Fill], Load | None], in_order: bool) -> Panel:
    loads = list(filter(None, map(load_of, fills)))
    shares = [share for load in loads if (share := load.fill) is not None]
    if not in_order:
        fills = sorted(fills, key=lambda fill: _fullest_first(load_of(fill)))
    return Panel(
        on=len(loads),
        fill=sum(shares) / len(shares) if shares else None,
        squares=[_square(fill, load_of(fill)) for fill in fills],
    )


def _zone(name: str, fills: Sequence[Fill], in_order: bool) -> Zone:
    declared = [fill for fill in fills if fill.before]
    before = _panel(declared, attrgetter("before"), in_order)
    after = _panel(fills, attrgetter("after"), in_order)
    return Zone(name, before, after)


def _styles(zones: Sequence[Zone]) -> set[str]:
    styles: set[str] = set()
    for zone in zones:
        for square in zone.before.squares + zone.after.squares:
            styles.update(square.style.split())
    return styles


def _by_zone(fills: Sequence[Fill]) -> dict[str, list[Fill]]:
    zones: dict[str, list[Fill]] = defaultdict(list)
    for fill in fills:
        zones[fill.machine.zone or ""].append(fill)
    if len(zones) == 1:
        return dict(zones)
    if len(zones) <= _MOST_ZONES:
        return {name or "no zone": zones[name] for name in sorted(zones)}
    ranked = sorted(zones, key=lambda name: -len(zones[name]))
    largest, rest = ranked[: _MOST_ZONES - 1], ranked[_MOST_ZONES - 1 :]
    others = [fill for name in rest for fill in zones[name]]
    return {name or "no zone": zones[name] for name in sorted(largest)} | {f"{len(rest):,} other zones": others}


def fill_map(fills: Sequence[Fill]) -> FillMap:
    """Named squares keep their places. Small ones go from fullest to emptiest, so that they read as a distribution."""
    size = next((size for most, size in _SIZES if len(fills) <= most), "small")
    zones = [_zone(name, members, size == "named") for name, members in _by_zone(fills).items()]
    letters = min(max((len(fill.machine.name) for fill in fills), default=0), _MOST_LETTERS)
    return FillMap(size, zones, _styles(zones), letters)
