"""A plan's rollout, one wave a line."""

from collections import Counter
from collections.abc import Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetplan.views.terminal.diff import MARKS
from fleetplan.views.terminal.widgets import Part, line, listing, more, section
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action, Downtime
from fleetplan_models.words import counted, listed

_MOST_ACTIONS = 60
_MOST_WAVES = 15
_DETOURS_SHOWN = 6
_KINDS = ("buy", "start", "stop", "release")


def _target(action: Action) -> str:
    devices = f" (GPU {','.join(map(str, action.devices))})" if action.devices else ""
    workload = f"{'old ' if action.outdated else ''}{action.workload} on " if action.workload else ""
    return f"{workload}{action.machine}{devices}"


def _spelled_out(position: int, wave: Sequence[Action]) -> list[Sequence[Part]]:
    rows: list[Sequence[Part]] = []
    for kind in _KINDS:
        targets = Counter(_target(action) for action in wave if action.action == kind)
        for target, times in targets.items():
            step = "" if rows else f"{position}."
            rows.append(((step, "dim"), (kind, MARKS[kind][1]), f"{target} (x{times:,})" if times > 1 else target))
    return rows


def _counted_out(position: int, wave: Sequence[Action]) -> Sequence[Part]:
    counts = Counter(action.action for action in wave)
    parts = [line((kind, MARKS[kind][1]), f" {count:,}") for kind, count in counts.items()]
    return (f"{position}.", "dim"), Text(", ").join(parts)


def wave_lines(waves: Sequence[Sequence[Action]], full: bool) -> list[RenderableType]:
    numbered = list(enumerate(waves, start=1))
    if full or sum(map(len, waves)) <= _MOST_ACTIONS:
        return [listing([row for position, wave in numbered for row in _spelled_out(position, wave)])]
    rows = [_counted_out(position, wave) for position, wave in numbered[:_MOST_WAVES]]
    return [listing(rows), *more(len(numbered) - _MOST_WAVES, "wave")]


def _outage(outage: Downtime) -> Text:
    copy = f", its data is copied from {outage.copy_from} to {outage.copy_to}" if outage.copy_from else ""
    span = (
        f"{outage.workload} stops in wave {outage.stops_in_wave}{copy}, and it starts in wave {outage.starts_in_wave}"
    )
    return line(("Downtime: ", "bold yellow"), span, "; it is down until that start is ready")


def waves_view(plan: Plan, full: bool) -> RenderableType | None:
    if not plan.waves:
        return None
    body = wave_lines(plan.waves, full)
    if plan.detours:
        stays = (f"{detour.workload} through {detour.machine}" for detour in plan.detours)
        label = f"{counted(len(plan.detours), 'detour')}, not counted in moves: "
        body.append(line((label, "yellow"), listed(stays, len(plan.detours) if full else _DETOURS_SHOWN)))
    outages = plan.downtime[: None if full else _DETOURS_SHOWN]
    body += [*map(_outage, outages), *more(len(plan.downtime) - len(outages), "downtime")]
    return section(f"Rollout, in {counted(len(plan.waves), 'wave')}", *body)
