"""A plan's waves, actions, downtime and detours."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fleetplan.views.tables.changes import device_list
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.tabular.columns import Column, columns
from fleetplan_models.tabular.table import Table

ACTIONS = ("buy", "start", "stop", "release", "maintain")


class WaveRow(NamedTuple):
    """One wave, and how many actions of each kind it has."""

    number: int
    actions: Sequence[Action]
    counts: Counter[str]


def wave_rows(rollout: Iterable[Sequence[Action]] | None) -> list[WaveRow]:
    """Number the waves of a rollout from 1."""
    rows = []
    for number, wave in enumerate(rollout or (), start=1):
        rows.append(WaveRow(number, wave, Counter(action.action for action in wave)))
    return rows


def waves(plan: Plan) -> Table:
    """One row for each wave, with counts."""
    is_maintenance = plan.job is not None and plan.job.kind == "maintain"
    kinds = [kind for kind in ACTIONS if kind != "maintain" or is_maintenance]
    heads = [Column(name, "count") for name in ("wave", *kinds)]
    rows = ((wave.number, *(wave.counts[kind] for kind in kinds)) for wave in wave_rows(plan.waves))
    return Table("Waves", heads, rows)


def actions(plan: Plan) -> Table:
    """One row for each action."""
    heads = columns(wave="count", action="state", workload="text", machine="text", devices="text")
    rows = (
        (wave.number, action.action, action.workload, action.machine, device_list(action.devices))
        for wave in wave_rows(plan.waves)
        for action in wave.actions
    )
    return Table("Actions", heads, rows)


def downtime(plan: Plan) -> Table:
    """One row for each time that a workload is down."""
    heads = columns(workload="text", stops_in_wave="count", starts_in_wave="count", copy_from="text", copy_to="text")
    rows = (
        (each.workload, each.stops_in_wave, each.starts_in_wave, each.copy_from, each.copy_to) for each in plan.downtime
    )
    return Table("Downtime", heads, rows)


def detours(plan: Plan) -> Table:
    """One row for each stay on a third machine."""
    rows = ((detour.workload, detour.machine) for detour in plan.detours)
    return Table("Detours", columns(workload="text", through="text"), rows)
