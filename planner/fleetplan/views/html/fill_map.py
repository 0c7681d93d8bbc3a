"""Every machine as one square, zone by zone, before and after a plan."""

from collections import defaultdict
from collections.abc import Sequence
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
    name: str
    style: str
    label: str
    hint: str


class Panel(NamedTuple):
    on: int
    # The mean fill of the machines that are on and state a size.
    fill: float | None
    squares: list[Square]


class Zone(NamedTuple):
    name: str
    before: Panel
    after: Panel


class FillMap(NamedTuple):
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
    share, new = load.fill, " bought" if fill.before is None else ""
    if share is None:
        return Square(name, f"unsized{new}", "no size", f"{name}: states no size")
    shade = "over" if share > 1 else f"f{sum(share >= step for step in STEPS)}"
    shares = ", ".join(f"{resource} {percent(each)}" for resource, each in load.shares.items())
    return Square(name, shade + new, percent(share), f"{name}: {shares}")


def _panel(states: Sequence[tuple[Fill, Load | None]], in_order: bool) -> Panel:
    shares = [share for _, load in states if load and (share := load.fill) is not None]
    if not in_order:
        states = sorted(states, key=lambda state: -(state[1].fill or 0) if state[1] else 1)
    return Panel(
        sum(load is not None for _, load in states),
        sum(shares) / len(shares) if shares else None,
        [_square(fill, load) for fill, load in states],
    )


def _by_zone(fills: Sequence[Fill]) -> dict[str, list[Fill]]:
    zones: dict[str, list[Fill]] = defaultdict(list)
    for fill in fills:
        zones[fill.machine.zone or ""].append(fill)
    if len(zones) <= _MOST_ZONES:
        return {name or ("no zone" if len(zones) > 1 else ""): zones[name] for name in sorted(zones)}
    ranked = sorted(zones, key=lambda name: -len(zones[name]))
    largest, rest = ranked[: _MOST_ZONES - 1], ranked[_MOST_ZONES - 1 :]
    others = [fill for name in rest for fill in zones[name]]
    return {name or "no zone": zones[name] for name in sorted(largest)} | {f"{len(rest):,} other zones": others}


def fill_map(fills: Sequence[Fill]) -> FillMap:
    """Named squares keep their places. Small ones go from fullest to emptiest, so that they read as a distribution."""
    size = next((size for most, size in _SIZES if len(fills) <= most), "small")
    zones = [
        Zone(
            name,
            _panel([(fill, fill.before) for fill in members if fill.before], size == "named"),
            _panel([(fill, fill.after) for fill in members], size == "named"),
        )
        for name, members in _by_zone(fills).items()
    ]
    squares = (square for zone in zones for panel in (zone.before, zone.after) for square in panel.squares)
    letters = min(max((len(fill.machine.name) for fill in fills), default=0), _MOST_LETTERS)
    return FillMap(size, zones, {style for square in squares for style in square.style.split()}, letters)
