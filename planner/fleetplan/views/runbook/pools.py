"""Each pool's size by zone, and where an autoscaler would undo a plan."""

from collections.abc import Iterator, Sequence

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.runbook.markup import cell, code
from fleetplan.views.tables.fill import Fill, plan_fill
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.pool import Pool, PoolSize
from fleetplan_models.words import counted, listed

# The Cluster Autoscaler's default `scale-down-utilization-threshold`, a share of CPU and of memory.
_UNDERUSED = 0.5


def _rows(name: str, size: PoolSize) -> Iterator[str]:
    yield f"| {cell(name)} | all | {size.before:,} | {size.after:,} |"
    for zone, change in size.zones.items():
        yield f"| {cell(name)} | {cell(zone)} | {change.before:,} | {change.after:,} |"


def _is_underused(fill: Fill) -> bool:
    if fill.after is None or fill.machine.keep:
        return False
    shares = fill.after.shares
    return not fill.after.guests or max(shares.get("cpu", 0), shares.get("memory", 0)) < _UNDERUSED


def _names(fills: Sequence[Fill]) -> str:
    return listed(code(fill.machine.name) for fill in fills)


def _undoings(pool: Pool, fills: Sequence[Fill]) -> Iterator[str]:
    if bought := [fill for fill in fills if fill.change == "buy"]:
        yield f"It may remove {_names(bought)} while still empty. Pause its scale-down until the last wave is done."
    if released := [fill for fill in fills if fill.change == "release"]:
        yield (
            f"It adds machines in the place of {_names(released)} if a replica waits for room, or if its own minimum "
            "is above the pool's size after the plan. Lower that minimum first, and remove these very machines."
        )
    can_shrink = sum(fill.after is not None for fill in fills) > pool.min
    if can_shrink and (underused := list(filter(_is_underused, fills))):
        yield (
            f"The plan leaves {counted(len(underused), 'machine')} less than half full ({_names(underused)}). It may "
            "remove such a machine and move its replicas, whatever spare room the plan meant to keep."
        )


def _autoscalers(fleet: Fleet, plan: Plan) -> Iterator[str]:
    scaled = [pool for pool in resolve_fleet(fleet).spec.pools if pool.autoscaler]
    fills = plan_fill(fleet, plan) if scaled and plan.waves else []
    for pool in scaled:
        own = [fill for fill in fills if fill.machine.pool == pool.name]
        if undoings := " ".join(_undoings(pool, own)):
            yield f"- **The autoscaler {code(pool.autoscaler)} of {code(pool.name)} may undo this plan.** {undoings}"


def pools(fleet: Fleet, plan: Plan) -> Iterator[str]:
    """Yield the section on pools, if the fleet has any."""
    if plan.pools:
        yield "## Pools"
        yield "Set these sizes wherever the pools are declared, as in Terraform, or its next run restores the old ones."
        rows = (row for name, size in plan.pools.items() for row in _rows(name, size))
        yield "\n".join(["| Pool | Zone | Before | After |", "|---|---|--:|--:|", *rows])
        yield "\n".join(_autoscalers(fleet, plan))
