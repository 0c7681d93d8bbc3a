"""A plan's purchases, releases, starts, moves and stops, as a diff."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.views.tables.changes import Change, Place
from fleetplan.views.terminal.widgets import Part, line, listing, more, paragraphs, section, table
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.text import number
from fleetplan_models.words import counted, listed

# The sign and colour of each kind of change.
MARKS = {
    "buy": ("+", "green"),
    "start": ("+", "green"),
    "move": ("~", "yellow"),
    "replace": ("!", "magenta"),
    "stop": ("-", "red"),
    "release": ("-", "red"),
}
# Past these, a list gives way to a summary.
_MOST_MACHINES = 20
_MOST_REPLICAS = 60
_SUMMARY_ROWS = 12

Row = Sequence[Part]


def _verb(kind: str) -> Part:
    sign, colour = MARKS[kind]
    return (f"{sign} {kind}", colour)


def _describe(machine: ResolvedMachine) -> str:
    facts = [machine.instance_type, machine.zone, "spot" if machine.market == "spot" else None]
    price = None if machine.price is None else f"{number(machine.price)} an hour"
    return ", ".join(fact for fact in (*facts, price) if fact)


def bought_machines(fleet: ResolvedFleet, plan: Plan) -> dict[str, ResolvedMachine]:
    """Return the offer behind each purchase, by the new machine's name."""
    offers = {(offer.instance_type, offer.zone, offer.market): offer for offer in fleet.offers}
    return {bought.name: offers[bought.instance_type, bought.zone, bought.market] for bought in plan.buy}


def _machines(kind: str, machines: dict[str, ResolvedMachine], full: bool) -> list[Row]:
    if full or len(machines) <= _MOST_MACHINES:
        return [(_verb(kind), (name, "bold"), (_describe(machine), "dim")) for name, machine in machines.items()]
    groups: dict[str, list[str]] = {}
    for name, machine in machines.items():
        groups.setdefault(_describe(machine), []).append(name)
    largest = sorted(groups.items(), key=lambda group: -len(group[1]))
    rows: list[Row] = [
        (_verb(kind), (counted(len(names), "machine"), "bold"), line((f"{facts}: ", "dim"), listed(names, 2)))
        for facts, names in largest[:_SUMMARY_ROWS]
    ]
    if rest := largest[_SUMMARY_ROWS:]:
        others = (f"of {counted(len(rest), 'other kind')}", "dim")
        rows.append((_verb(kind), (counted(sum(len(names) for _, names in rest), "machine"), "bold"), others))
    return rows


def _place(place: Place) -> str:
    machine, devices = place
    return f"{machine} (GPU {','.join(map(str, devices))})" if devices else machine


def _route(pair: tuple[Place, Place]) -> str:
    return f"on {_place(pair[0])}" if pair[0] == pair[1] else f"{_place(pair[0])} -> {_place(pair[1])}"


def _replicas(change: Change) -> Iterator[Row]:
    for kind, details in (
        ("start", (f"on {_place(place)}" for place in change.started)),
        ("move", map(_route, change.moved)),
        ("replace", map(_route, change.replaced)),
        ("stop", (f"on {_place(place)}" for place in change.stopped)),
    ):
        for detail, times in Counter(details).items():
            yield _verb(kind), (change.workload, "bold"), f"{detail} (x{times:,})" if times > 1 else detail


def _counts(change: Change) -> dict[str, int]:
    sizes = map(len, (change.started, change.moved, change.replaced, change.stopped))
    return dict(zip(("start", "move", "replace", "stop"), sizes, strict=True))


def totals(plan: Plan, changes: Sequence[Change]) -> dict[str, int]:
    """Return how many of each kind of change there are, leaving out the kinds that do not occur."""
    found = Counter({"buy": len(plan.buy)})
    for change in changes:
        found.update(_counts(change))
    found["release"] = len(plan.release)
    return {kind: found[kind] for kind in MARKS if found[kind]}


def _busiest(plan: Plan, changes: Sequence[Change]) -> RenderableType:
    largest = sorted(changes, key=lambda change: -change.size)[:_SUMMARY_ROWS]
    kinds = [kind for kind in _counts(largest[0]) if any(_counts(change)[kind] for change in largest)]
    rows = [
        (
            (change.workload, "bold"),
            f"{len(plan.placement.get(change.workload, ())):,}",
            *((f"{n:,}", MARKS[kind][1]) if (n := _counts(change)[kind]) else "" for kind in kinds),
        )
        for change in largest
    ]
    grid = table(["workload", "replicas", *kinds], rows, "l" + "r" * (1 + len(kinds)))
    return Group(grid, *more(len(changes) - len(largest), "workload"))


def diff_view(fleet: ResolvedFleet, plan: Plan, changes: Sequence[Change], full: bool) -> RenderableType | None:
    released = {name: fleet.machines[fleet.machine_index[name]] for name in plan.release}
    buys, releases = _machines("buy", bought_machines(fleet, plan), full), _machines("release", released, full)
    replicas = sum(change.size for change in changes)
    if not (buys or releases or changes):
        return None
    if full or (replicas <= _MOST_REPLICAS and max(len(plan.buy), len(plan.release)) <= _MOST_MACHINES):
        return section(
            "Changes", listing([*buys, *(row for change in changes for row in _replicas(change)), *releases])
        )
    return section(
        "Changes, in summary",
        paragraphs(
            listing([*buys, *releases]) if buys or releases else None,
            _busiest(plan, changes) if changes else None,
            line("`fleetplan show FLEET PLAN --full` lists every change of a saved plan.", style="dim"),
        ),
    )


def totals_line(counts: dict[str, int]) -> Text:
    parts = [line((f"{count:,}", f"bold {MARKS[kind][1]}"), f" to {kind}") for kind, count in counts.items()]
    return Text(", ").join(parts)
