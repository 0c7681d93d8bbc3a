"""A drill or a timeline: what each failure costs, the worst first."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.views.tables.drills import aftermath_row
from fleetplan.views.terminal.widgets import Part, first, line, more, paragraphs, section, table
from fleetplan_models.drill import Aftermath, Drill, Effect, Event, Loss, Timeline
from fleetplan_models.words import counted, listed

_MOST_ROWS = 20
_MOST_DETAILED = 5
_MOST_LINES = 8
_NAMES_SHOWN = 3
_HEADERS = ["survived", "replaced", "degraded", "lost", "quorums fallen"]
_COLOURS = {"degraded": "yellow", "lost": "red"}


def _harmed(count: int, fate: str) -> Part:
    return f"{count:,}", _COLOURS[fate] if count else "dim"


def _cells(failure: Aftermath) -> list[Part]:
    row = aftermath_row(failure)
    return [
        ("yes", "green") if row.survived else ("NO", "bold red"),
        f"{row.replaced:,}",
        _harmed(row.degraded, "degraded"),
        _harmed(row.lost, "lost"),
        (listed(row.quorums_fallen, _NAMES_SHOWN), "red"),
    ]


def _effect_line(effect: Effect) -> Text:
    left = f"{effect.after} of {effect.before}"
    if not effect.essential:
        left += ", not essential"
    fate = f"{effect.fate:<14}", _COLOURS[effect.fate]
    hint = f"; a new machine in {listed(effect.pools, _NAMES_SHOWN)} would have room" if effect.pools else ""
    return line(fate, (effect.workload, "bold"), f" ({left}): {effect.cause}{hint}")


def _harms(aftermath: Aftermath) -> Iterator[Text]:
    for name in aftermath.services_ended:
        yield line(("service ends  ", "red"), (name, "bold"))
    for name in aftermath.quorums_fallen:
        yield line(("quorum falls  ", "red"), (name, "bold"), " has no majority until its members are back")
    for effect in sorted(aftermath.effects, key=lambda effect: (not effect.essential, effect.fate != "lost")):
        if effect.fate != "replaced":
            yield _effect_line(effect)


def _severity(loss: Loss) -> tuple[bool, int, int, int]:
    row = aftermath_row(loss)
    return row.survived, -row.lost, -len(row.quorums_fallen), -row.degraded


def _headline(drill: Drill) -> Text:
    losses = counted(len(drill.losses), "loss", "losses")
    if fatal := [loss for loss in drill.losses if not loss.survived]:
        return line(f"The fleet does not survive {len(fatal):,} of {losses} of one {drill.lose}.", style="bold red")
    if drill.standing:
        return line("The fleet fails before any loss.", style="bold red")
    if drill.untried:
        return line(f"The fleet survives the {losses} that were tried.", style="bold yellow")
    return line(f"The fleet survives the loss of any one {drill.lose}: {losses} tried.", style="bold green")


def _verdict(drill: Drill) -> RenderableType:
    if not drill.untried:
        return _headline(drill)
    return Group(_headline(drill), line(f"Not tried: {listed(drill.untried)}", style="yellow"))


def _name(loss: Loss, twins: Counter[str | None]) -> str:
    if alike := twins[loss.domain]:
        return f"{loss.domain} and {alike:,} like it"
    return loss.domain


def _detail(name: str, loss: Loss, everything: bool) -> RenderableType | None:
    harms = list(_harms(loss))
    if not harms:
        return None
    shown = first(harms, _MOST_LINES, everything)
    return section(f"Losing {name}", *shown, *more(len(harms) - len(shown), "line"))


def _standing(drill: Drill, everything: bool) -> RenderableType | None:
    if not drill.standing:
        return None
    shown = [line(cause.message, style="red") for cause in first(drill.standing, _MOST_LINES, everything)]
    return section("Out of service already", *shown, *more(len(drill.standing) - len(shown), "line"))


def drill_view(drill: Drill, *, everything: bool = False) -> RenderableType:
    """Equivalent losses share a row. Unless `everything` is asked for, only the worst are shown."""
    twins = Counter(loss.same_as for loss in drill.losses)
    distinct = sorted((loss for loss in drill.losses if loss.same_as is None), key=_severity)
    if not distinct:
        return paragraphs(_standing(drill, everything), _verdict(drill))
    shown = first(distinct, _MOST_ROWS, everything)
    rows = ([(_name(loss, twins), "bold"), *_cells(loss)] for loss in shown)
    grid = table([drill.lose, *_HEADERS], rows, "llrrrl")
    return paragraphs(
        _standing(drill, everything),
        section(f"Losing one {drill.lose}", grid, *more(len(distinct) - len(shown), "row")),
        *(_detail(_name(loss, twins), loss, everything) for loss in first(shown, _MOST_DETAILED, everything)),
        _verdict(drill),
    )


def _event_cells(event: Event) -> list[Part]:
    return [event.time, event.action, listed(event.machines, _NAMES_SHOWN) or "none", *_cells(event)]


def timeline_view(timeline: Timeline) -> RenderableType:
    """Show the first events, and with them the first that is not survived."""
    fatal = next((event for event in timeline.events if not event.survived), None)
    shown = [event for position, event in enumerate(timeline.events) if position < _MOST_ROWS or event is fatal]
    grid = table(["at", "event", "machines", *_HEADERS], map(_event_cells, shown), "rlllrrrl")
    return Group(grid, *more(len(timeline.events) - len(shown), "event"))
