"""A plan's goals, changes, machines, rollout and causes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.tables.changes import Change, workload_changes
from fleetplan.views.tables.fill import Load, plan_fill, resources_of, sizes
from fleetplan.views.tables.fleets import WHERE, guests, where
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table
from fleetplan_models.words import listed

ACTIONS = ("buy", "start", "stop", "release")
STATES = ("before", "after")


def has_end_state(plan: Plan) -> bool:
    return plan.succeeded or plan.status == "partial"


def fleet_of(plan: Plan) -> Fleet:
    if plan.fleet is None:
        raise InputError("this compares the plan with its fleet, which it does not know; use plan.with_fleet(fleet)")
    resolved = resolve_fleet(plan.fleet)
    on = {*resolved.machine_index, *(bought.name for bought in plan.buy)}.difference(plan.release)
    offered = {(offer.instance_type, offer.zone, offer.market) for offer in resolved.offers}
    strangers = [
        *sorted(plan.placement.keys() - resolved.workload_index.keys()),
        *sorted({machine for placed in plan.placement.values() for machine in placed} - on),
        *(name for name in plan.release if name not in resolved.machine_index),
        *(bought.name for bought in plan.buy if (bought.instance_type, bought.zone, bought.market) not in offered),
    ]
    if strangers:
        raise InputError(f"the plan was made for another fleet: this one has no {listed(strangers)}")
    return plan.fleet


def _devices(devices: Iterable[int] | None) -> str | None:
    return ",".join(map(str, devices or ())) or None


def placement(plan: Plan) -> Table:
    rows = (
        (workload, machine, _devices(devices))
        for workload, placed in plan.placement.items()
        for machine, devices in zip_longest(placed, plan.gpu_devices.get(workload, ()))
    )
    return Table("Placement", columns(workload="text", machine="text", devices="text"), rows)


def goals(plan: Plan) -> Table:
    heads = columns(goal="text", before="number", after="number", bound="number", gap="share")
    before = {**plan.goals_before, "moves": None}
    rows = (
        (goal, before.get(goal), value, plan.bounds.get(goal), plan.gaps.get(goal))
        for goal, value in plan.goals.items()
    )
    return Table("Goals, in rank order", heads, rows)


def _replicas(change: Change) -> Iterator[tuple[str | None, ...]]:
    nowhere = (None, ())
    for kind, routes in (
        ("start", [(nowhere, place) for place in change.started]),
        ("move", change.moved),
        ("replace", change.replaced),
        ("stop", [(place, nowhere) for place in change.stopped]),
    ):
        for (source, old_devices), (target, new_devices) in routes:
            yield kind, change.workload, source, target, _devices(old_devices), _devices(new_devices)


def changes(plan: Plan) -> Table:
    """One row for each purchase, each replica that changes, and each release."""
    heads = [Column("change", "state"), *map(Column, ("workload", "from", "to", "from_devices", "to_devices"))]
    changed = workload_changes(fleet_of(plan), plan) if has_end_state(plan) else []
    rows = [
        *(("buy", None, None, bought.name, None, None) for bought in plan.buy),
        *(row for change in changed for row in _replicas(change)),
        *(("release", None, name, None, None, None) for name in plan.release),
    ]
    return Table("Changes", heads, rows)


def workloads(plan: Plan) -> Table:
    """The workloads that change, the busiest first."""
    changed = workload_changes(fleet_of(plan), plan) if has_end_state(plan) else []
    rows = (
        (
            change.workload,
            len(plan.placement.get(change.workload, ())),
            *map(len, (change.started, change.moved, change.replaced, change.stopped)),
        )
        for change in sorted(changed, key=lambda change: -change.size)
    )
    counts = (Column(name, "count") for name in ("replicas_after", "start", "move", "replace", "stop"))
    return Table("Changes by workload", [Column("workload"), *counts], rows)


def _shares(load: Load | None, resources: list[str]) -> list[float | None]:
    return list(map((load.shares if load else {}).get, resources))


def machines(plan: Plan) -> Table:
    fills = plan_fill(fleet_of(plan), plan) if has_end_state(plan) else []
    resources = resources_of(sizes(fill.machine) for fill in fills)
    heads = [
        *columns(machine="text", change="state"),
        *WHERE,
        *columns(fill_before="fill", fill_after="fill"),
        *(Column(f"replicas_{state}", "count", detail=True) for state in STATES),
        *(Column(f"{each}_share_{state}", "share", detail=True) for state in STATES for each in resources),
        Column("hosts_after"),
    ]
    rows = (
        (
            fill.machine.name,
            fill.change,
            *where(fill.machine),
            *(load.fill if load else None for load in (fill.before, fill.after)),
            *(load.guests.total() if load else None for load in (fill.before, fill.after)),
            *_shares(fill.before, resources),
            *_shares(fill.after, resources),
            guests(fill.after),
        )
        for fill in fills
    )
    return Table("Machines", heads, rows)


def waves(plan: Plan) -> Table:
    counts = (Counter[str](action.action for action in wave) for wave in plan.waves or ())
    rows = ((position, *(count[kind] for kind in ACTIONS)) for position, count in enumerate(counts, start=1))
    return Table("Waves", [Column(name, "count") for name in ("wave", *ACTIONS)], rows)


def actions(plan: Plan) -> Table:
    heads = columns(wave="count", action="state", workload="text", machine="text", devices="text")
    rows = (
        (position, action.action, action.workload, action.machine, _devices(action.devices))
        for position, wave in enumerate(plan.waves or (), start=1)
        for action in wave
    )
    return Table("Actions", heads, rows)


def downtime(plan: Plan) -> Table:
    heads = columns(workload="text", stops_in_wave="count", starts_in_wave="count", copy_from="text", copy_to="text")
    return Table("Downtime", heads, ([getattr(each, column.name) for column in heads] for each in plan.downtime))


def detours(plan: Plan) -> Table:
    rows = ((detour.workload, detour.machine) for detour in plan.detours)
    return Table("Detours", columns(workload="text", through="text"), rows)


def progress(plan: Plan) -> Table:
    heads = columns(seconds="number", goal="text", value="number", bound="number")
    return Table(
        "Search progress", heads, ((each.seconds, each.goal, each.value, each.bound) for each in plan.progress)
    )


def conflict(plan: Plan) -> Table:
    titles = {"blocked": "What blocks the rollout", "unknown": "What stood in the way"}
    rows = ((cause.rule, cause.workload, cause.message, cause.file, cause.field) for cause in plan.conflict)
    heads = columns(rule="text", workload="text", message="text", file="text", field="text")
    return Table(titles.get(plan.status, "What cannot hold together"), heads, rows)


def remedies(plan: Plan) -> Table:
    rows = ((remedy.kind, remedy.message) for remedy in plan.remedies)
    return Table("Any one of these gives a plan", [Column("kind", detail=True), Column("remedy")], rows)


def left_out(plan: Plan) -> Table:
    rows = sorted(plan.left_out.items(), key=lambda entry: -entry[1])
    return Table("Left out", columns(workload="text", replicas="count"), rows)


def fallbacks(plan: Plan) -> Table:
    rows = (
        (lost, workload, machine)
        for lost, replacements in (plan.fallbacks or {}).items()
        for workload, placed in replacements.items()
        for machine in placed
    )
    return Table("Fallbacks", columns(lost="text", workload="text", machine="text"), rows)
