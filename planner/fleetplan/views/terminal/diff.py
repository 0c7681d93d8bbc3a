"""A plan's purchases, releases, starts, moves and stops, as a diff."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.views.tables.changes import REPLICA_CHANGES, ChangeRow, WorkloadChanges, busiest_first
from fleetplan.views.tables.end_state import bought_machines
from fleetplan.views.terminal.widgets import Part, line, listing, more, paragraphs, section, table
from fleetplan_models.plan import Plan
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.text import number, repeated, with_devices
from fleetplan_models.words import counted, listed


class Mark(NamedTuple):
    """How one kind of change is drawn."""

    sign: str
    colour: str


MARKS = {
    "commit": Mark("+", "green"),
    "buy": Mark("+", "green"),
    "start": Mark("+", "green"),
    "move": Mark("~", "yellow"),
    "replace": Mark("!", "magenta"),
    "stop": Mark("-", "red"),
    "release": Mark("-", "red"),
    "maintain": Mark("!", "magenta"),
}
# Past these, a list gives way to a summary.
_MOST_MACHINES = 20
_MOST_REPLICAS = 60
_SUMMARY_ROWS = 12
_NAMES_SHOWN = 2

Row = Sequence[Part]


def _verb(kind: str) -> Part:
    sign, colour = MARKS[kind]
    return (f"{sign} {kind}", colour)


def _describe(machine: ResolvedMachine) -> str:
    facts = [machine.instance_type, machine.zone, "spot" if machine.market == "spot" else None]
    facts.append(machine.pool and f"pool {machine.pool}")
    price = None if machine.price is None else f"{number(machine.price)} an hour"
    return ", ".join(filter(None, (*facts, price)))


def _machines(kind: str, machines: dict[str, ResolvedMachine], full: bool) -> list[Row]:
    if full or len(machines) <= _MOST_MACHINES:
        return [(_verb(kind), (name, "bold"), (_describe(machine), "dim")) for name, machine in machines.items()]
    return _by_kind_of_machine(kind, machines)


def _by_kind_of_machine(kind: str, machines: dict[str, ResolvedMachine]) -> list[Row]:
    groups: dict[str, list[str]] = {}
    for name, machine in machines.items():
        groups.setdefault(_describe(machine), []).append(name)
    largest_first = sorted(groups, key=lambda facts: -len(groups[facts]))
    rows: list[Row] = []
    for facts in largest_first[:_SUMMARY_ROWS]:
        names = groups.pop(facts)
        examples = line((f"{facts}: ", "dim"), listed(names, _NAMES_SHOWN))
        rows.append((_verb(kind), (counted(len(names), "machine"), "bold"), examples))
    if groups:
        count = sum(map(len, groups.values()))
        others = (f"of {counted(len(groups), 'other kind')}", "dim")
        rows.append((_verb(kind), (counted(count, "machine"), "bold"), others))
    return rows


def _route(row: ChangeRow) -> str:
    """Say where a replica changes: on one machine, or from one to another."""
    slots = dict.fromkeys(slot for slot in (row.source, row.target) if slot)
    places = [with_devices(slot.machine, slot.devices) for slot in slots]
    return f"on {places[0]}" if len(places) == 1 else " -> ".join(places)


def _replicas(changed: Sequence[WorkloadChanges]) -> Iterator[Row]:
    for each in changed:
        for row, times in Counter(each.rows).items():
            yield _verb(row.change), (row.workload, "bold"), repeated(_route(row), times)


def _count_cells(changed: WorkloadChanges, kinds: Sequence[str]) -> Row:
    cells: list[Part] = [(changed.workload, "bold"), f"{changed.replicas_after:,}"]
    counts = changed.counts
    for kind in kinds:
        cells.append((f"{counts[kind]:,}", MARKS[kind].colour) if kind in counts else "")
    return cells


def _busiest(changed: Sequence[WorkloadChanges]) -> RenderableType:
    largest = busiest_first(changed)[:_SUMMARY_ROWS]
    occurring = {kind for each in largest for kind in each.counts}
    kinds = [kind for kind in REPLICA_CHANGES if kind in occurring]
    rows = [_count_cells(each, kinds) for each in largest]
    grid = table(["workload", "replicas", *kinds], rows, "lr" + "r" * len(kinds))
    return Group(grid, *more(len(changed) - len(largest), "workload"))


def _is_short(plan: Plan, changed: Sequence[WorkloadChanges]) -> bool:
    replicas = sum(each.size for each in changed)
    return replicas <= _MOST_REPLICAS and max(len(plan.buy), len(plan.release)) <= _MOST_MACHINES


def diff_view(
    fleet: ResolvedFleet, plan: Plan, changed: Sequence[WorkloadChanges], full: bool
) -> RenderableType | None:
    """List every change, or summarise them where they are many and `full` is not asked for."""
    released = {name: fleet.machines[fleet.machine_index[name]] for name in plan.release}
    buys = _machines("buy", bought_machines(fleet, plan), full)
    releases = _machines("release", released, full)
    if not (buys or releases or changed):
        return None
    if full or _is_short(plan, changed):
        return section("Changes", listing([*buys, *_replicas(changed), *releases]))
    return section(
        "Changes, in summary",
        paragraphs(
            listing([*buys, *releases]) if buys or releases else None,
            _busiest(changed) if changed else None,
            line("`fleetplan show FLEET PLAN --full` lists every change of a saved plan.", style="dim"),
        ),
    )


def totals_line(counts: dict[str, int]) -> Text:
    """Return counts of changes as `2 to start, 1 to move`, in colour."""
    parts = [line((f"{count:,}", f"bold {MARKS[kind].colour}"), f" to {kind}") for kind, count in counts.items()]
    return Text(", ").join(parts)
