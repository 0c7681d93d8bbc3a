"""What goes with a plan besides its changes: risks, warnings, standing faults, notes, commitments and pools."""

from collections.abc import Iterator
from typing import NamedTuple

from fleetplan_models.plan import Plan
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table

# The tables that a reader must see, wherever a plan is shown.
FINDINGS = ("risks", "warnings", "standing", "new_commitments", "notes")


def risks(plan: Plan) -> Table:
    """One row for each unit of `risk`."""
    rows = ((risk.workload, risk.message) for risk in plan.risks)
    return Table("Risks", columns(workload="text", message="text"), rows)


def warnings(plan: Plan) -> Table:
    """One row for each thing that `validate` says of the fleet."""
    rows = ((each.message, each.file, each.field) for each in plan.warnings)
    return Table("Warnings", columns(message="text", file="text", field="text"), rows)


def standing(plan: Plan) -> Table:
    """One row for each fault that a job leaves as it was."""
    rows = ((cause.rule, cause.workload, cause.message) for cause in plan.standing)
    return Table("Broken before, and not mended", columns(rule="text", workload="text", message="text"), rows)


def new_commitments(plan: Plan) -> Table:
    """One row for each commitment that the plan makes."""
    heads = [Column("commitment", "count", detail=True), Column("amount", "number", detail=True), Column("message")]
    rows = ((each.commitment, each.amount, each.message) for each in plan.new_commitments)
    return Table("Commitments to make", heads, rows)


def notes(plan: Plan) -> Table:
    """One row for each note."""
    rows = ((note.kind, note.message) for note in plan.notes)
    return Table("Notes", [Column("kind", detail=True), Column("note")], rows)


class PoolRow(NamedTuple):
    """The machines that are on in a pool: in one zone, or in all if `zone` is None."""

    pool: str
    zone: str | None
    before: int
    after: int


def pool_rows(plan: Plan) -> Iterator[PoolRow]:
    """Yield each pool whole, and then each of its zones."""
    for name, size in plan.pools.items():
        yield PoolRow(name, None, size.before, size.after)
        yield from (PoolRow(name, zone, part.before, part.after) for zone, part in size.zones.items())


def pools(plan: Plan) -> Table:
    """One row for each pool, with no zone, and one for each of its zones."""
    return Table("Pools", columns(pool="text", zone="text", before="count", after="count"), pool_rows(plan))
