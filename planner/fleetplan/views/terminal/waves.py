"""A plan's rollout, one wave a line."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetplan.views.tables.rollouts import ACTIONS, WaveRow, wave_rows
from fleetplan.views.terminal.diff import MARKS
from fleetplan.views.terminal.widgets import Part, first, line, listing, more, section
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action, Downtime
from fleetplan_models.text import repeated, with_devices
from fleetplan_models.words import counted, listed

_MOST_ACTIONS = 60
_MOST_WAVES = 15
_DETOURS_SHOWN = 6


def _target(action: Action) -> str:
    place = with_devices(action.machine, action.devices)
    if action.workload is None:
        return place
    age = "old " if action.outdated else ""
    return f"{age}{action.workload}{f' ({action.replica})' if action.replica else ''} on {place}"


def _spelled_out(wave: WaveRow) -> Iterator[Sequence[Part]]:
    step = f"{wave.number}."
    in_order = sorted(wave.actions, key=lambda action: ACTIONS.index(action.action))
    targets = Counter((action.action, _target(action)) for action in in_order)
    for (kind, target), times in targets.items():
        yield (step, "dim"), (kind, MARKS[kind].colour), repeated(target, times)
        step = ""


def _counted_out(wave: WaveRow) -> Sequence[Part]:
    parts = [line((kind, MARKS[kind].colour), f" {count:,}") for kind, count in wave.counts.items()]
    return (f"{wave.number}.", "dim"), Text(", ").join(parts)


def wave_lines(waves: Sequence[Sequence[Action]], full: bool) -> list[RenderableType]:
    """List every action, or only count them where they are many and `full` is not asked for."""
    rows = [row for row in wave_rows(waves) if row.actions]
    if full or sum(map(len, waves)) <= _MOST_ACTIONS:
        return [listing([cells for wave in rows for cells in _spelled_out(wave)])]
    return [listing(list(map(_counted_out, rows[:_MOST_WAVES]))), *more(len(rows) - _MOST_WAVES, "wave")]


def _outage(outage: Downtime) -> Text:
    if outage.stops_in_wave == outage.starts_in_wave:
        return line(("Downtime: ", "bold yellow"), f"{outage.workload} is down during wave {outage.stops_in_wave}")
    copy = f", its data is copied from {outage.copy_from} to {outage.copy_to}" if outage.copy_from else ""
    span = (
        f"{outage.workload} stops in wave {outage.stops_in_wave}{copy}, and it starts in wave {outage.starts_in_wave}"
    )
    return line(("Downtime: ", "bold yellow"), span, "; it is down until that start is ready")


def waves_view(plan: Plan, full: bool) -> RenderableType | None:
    """Lay out the rollout with its detours and downtime, if there is one."""
    if not plan.waves:
        return None
    body = wave_lines(plan.waves, full)
    if plan.detours:
        stays = (f"{detour.workload} through {detour.machine}" for detour in plan.detours)
        label = f"{counted(len(plan.detours), 'detour')}, not counted in moves: "
        body.append(line((label, "yellow"), listed(stays, len(plan.detours) if full else _DETOURS_SHOWN)))
    outages = first(plan.downtime, _DETOURS_SHOWN, full)
    body += [*map(_outage, outages), *more(len(plan.downtime) - len(outages), "downtime")]
    return section(f"Rollout, in {counted(sum(map(bool, plan.waves)), 'wave')}", *body)
