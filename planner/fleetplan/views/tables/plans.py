"""A plan's placement, goals, machines, search and causes."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.tables.changes import device_list
from fleetplan.views.tables.end_state import fleet_of, has_end_state
from fleetplan.views.tables.fill import STATES, Fill, Load, plan_fill, resources_of, sizes
from fleetplan.views.tables.fleets import WHERE, amount_cells, amount_columns, guests, where
from fleetplan_models.goals import Goal, show_rank
from fleetplan_models.plan import Plan, RankValue
from fleetplan_models.tabular.columns import Column, columns, details
from fleetplan_models.tabular.table import Table
from fleetplan_models.text import number, percent

# The heading of a conflict that is no proof of infeasibility, by status.
UNPROVED_TITLES = {"blocked": "What blocks the rollout", "unknown": "What stood in the way"}


def placement(plan: Plan) -> Table:
    """One row for each replica, daemons too. Where the plan knows its fleet, also its service, requests and charge."""
    heads = columns(workload="text", machine="text", devices="text")
    rows = [
        (workload, machine, device_list(devices))
        for workload, placed in plan.placement.items()
        for machine, devices in zip_longest(placed, plan.gpu_devices.get(workload, ()))
    ]
    if plan.fleet is None or not rows:
        return Table("Placement", heads, rows)
    # Imported late: it compiles the fleet, which most tables do not need.
    from fleetplan.operations.cost.chargeback import charge_of_each

    fleet = fleet_of(plan)
    workloads = resolve_fleet(fleet).workloads
    resources = resources_of(workload.requests for workload in workloads)
    facts = {each.name: (each.spec.service, *amount_cells(resources, each.requests)) for each in workloads}
    charges = charge_of_each(fleet, plan)
    heads = [*heads, Column("service"), *amount_columns(resources), Column("hourly_charge", "number")]
    return Table("Placement", heads, ((*row, *facts[row[0]], charges.get(row[:2])) for row in rows))


class GoalRow(NamedTuple):
    """One goal. A figure that is not known is None."""

    goal: Goal
    before: float | None
    after: float
    bound: float | None
    gap: float | None

    def read(self, value: float | None) -> str:
        """Return one of its values as text, in the goal's own unit."""
        if value is None:
            return "-"
        return percent(value) if self.goal == "balance" else number(value)


def goal_rows(plan: Plan) -> list[GoalRow]:
    """Return the goals in rank order. There are no moves before a plan."""
    before = {**plan.goals_before, "moves": None}
    return [
        GoalRow(goal, before.get(goal), value, plan.bounds.get(goal), plan.gaps.get(goal))
        for goal, value in plan.goals.items()
    ]


def goals(plan: Plan) -> Table:
    """One row for each goal, with its bound and gap."""
    heads = columns(goal="text", before="number", after="number", bound="number", gap="share")
    return Table("Goals, in rank order", heads, goal_rows(plan))


class RankRow(NamedTuple):
    """One rank, written as `--goals` takes it. Its value is the weighted sum, in which `replicas` counts negatively."""

    rank: str
    value: float
    bound: float | None
    gap: float | None


def _rank_row(rank: RankValue) -> RankRow:
    name = show_rank({goal: Decimal(str(weight)) for goal, weight in rank.weights.items()})
    if rank.bound is None:
        return RankRow(name, rank.value, None, None)
    distance = rank.value - rank.bound
    return RankRow(name, rank.value, rank.bound, distance and distance / max(abs(rank.value), abs(rank.bound)))


def rank_rows(plan: Plan) -> list[RankRow]:
    """Return the ranks in order. A plan that does not list them has one for each goal."""
    if plan.ranks:
        return list(map(_rank_row, plan.ranks))
    return [RankRow(row.goal, row.after, row.bound, row.gap) for row in goal_rows(plan)]


def weighted_rank_rows(plan: Plan) -> list[RankRow]:
    """Return the ranks that add up several goals, whose bounds the goals' own rows cannot show."""
    return [_rank_row(rank) for rank in plan.ranks if len(rank.weights) > 1]


def ranks(plan: Plan) -> Table:
    """One row for each rank, with its bound and gap."""
    return Table("Ranks", columns(rank="text", value="number", bound="number", gap="share"), rank_rows(plan))


class _LoadCells(NamedTuple):
    """The cells of one machine in one state. They are None while it is not on."""

    fill: float | None
    replicas: int | None
    shares: Sequence[float | None]


def _load_cells(load: Load | None, resources: Sequence[str]) -> _LoadCells:
    if load is None:
        return _LoadCells(None, None, [None] * len(resources))
    return _LoadCells(load.fill, load.guests.total(), list(map(load.shares.get, resources)))


def _machine_cells(fill: Fill, resources: Sequence[str]) -> tuple[object, ...]:
    before = _load_cells(fill.before, resources)
    after = _load_cells(fill.after, resources)
    return (
        fill.machine.name,
        fill.change,
        *where(fill.machine),
        before.fill,
        after.fill,
        before.replicas,
        after.replicas,
        *before.shares,
        *after.shares,
        guests(fill.after),
    )


def machines(plan: Plan) -> Table:
    """One row for each declared or bought machine, with its fill before and after."""
    fills = plan_fill(fleet_of(plan), plan) if has_end_state(plan) else []
    resources = resources_of(sizes(fill.machine) for fill in fills)
    heads = [
        *columns(machine="text", change="state"),
        *WHERE,
        *columns(fill_before="fill", fill_after="fill"),
        *details(replicas_before="count", replicas_after="count"),
        *(Column(f"{each}_share_{state}", "share", detail=True) for state in STATES for each in resources),
        Column("hosts_after"),
    ]
    return Table("Machines", heads, (_machine_cells(fill, resources) for fill in fills))


def progress(plan: Plan) -> Table:
    """One row for each step of the search."""
    heads = columns(seconds="number", goal="text", value="number", bound="number")
    return Table(
        "Search progress", heads, ((each.seconds, each.goal, each.value, each.bound) for each in plan.progress)
    )


def conflict(plan: Plan) -> Table:
    """One row for each rule of the conflict."""
    rows = ((cause.rule, cause.workload, cause.message, cause.file, cause.field) for cause in plan.conflict)
    heads = columns(rule="text", workload="text", message="text", file="text", field="text")
    return Table(UNPROVED_TITLES.get(plan.status, "What cannot hold together"), heads, rows)


def remedies(plan: Plan) -> Table:
    """One row for each remedy."""
    rows = ((remedy.kind, remedy.message) for remedy in plan.remedies)
    return Table("Any one of these gives a plan", [Column("kind", detail=True), Column("remedy")], rows)


def left_out_rows(plan: Plan) -> list[tuple[str, int]]:
    """Return each workload that a partial plan leaves short, and by how many replicas. The most come first."""
    return Counter(plan.left_out).most_common()


def left_out(plan: Plan) -> Table:
    """One row for each workload that a partial plan leaves short."""
    return Table("Left out", columns(workload="text", replicas="count"), left_out_rows(plan))


def fallbacks(plan: Plan) -> Table:
    """One row for each replacement under `survive`."""
    rows = (
        (lost, workload, machine)
        for lost, replacements in (plan.fallbacks or {}).items()
        for workload, placed in replacements.items()
        for machine in placed
    )
    return Table("Fallbacks", columns(lost="text", workload="text", machine="text"), rows)
