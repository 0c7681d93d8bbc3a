"""A drill or a timeline: what each failure costs, the worst first."""

from collections import Counter
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.views.terminal.widgets import Part, line, more, paragraphs, section, table
from fleetplan_models.drill import Aftermath, Drill, Loss, Timeline
from fleetplan_models.words import counted, listed

_ROWS, _DETAILED, _LINES = 20, 5, 8
_HEADERS = ["survived", "replaced", "degraded", "lost", "quorums fallen"]


def _tally(aftermath: Aftermath) -> list[Part]:
    fates = Counter(effect.fate for effect in aftermath.effects)
    return [
        ("yes", "green") if aftermath.survived else ("NO", "bold red"),
        f"{fates['replaced']:,}",
        (f"{fates['degraded']:,}", "yellow" if fates["degraded"] else "dim"),
        (f"{fates['lost']:,}", "red" if fates["lost"] else "dim"),
        (listed(aftermath.quorums_fallen, 3), "red"),
    ]


def _harms(aftermath: Aftermath) -> Iterator[Text]:
    for name in aftermath.services_ended:
        yield line(("service ends  ", "red"), (name, "bold"))
    for name in aftermath.quorums_fallen:
        yield line(("quorum falls  ", "red"), (name, "bold"), " has no majority until its replicas are back")
    for effect in sorted(aftermath.effects, key=lambda effect: (not effect.essential, effect.fate != "lost")):
        if effect.fate != "replaced":
            fate = f"{effect.fate:<14}", "red" if effect.fate == "lost" else "yellow"
            spare = "" if effect.essential else ", not essential"
            yield line(fate, (effect.workload, "bold"), f" ({effect.after} of {effect.before}{spare}): {effect.cause}")


def _severity(loss: Loss) -> tuple[bool, int, int, int]:
    return loss.survived, -len(loss.workloads("lost")), -len(loss.quorums_fallen), -len(loss.workloads("degraded"))


def _headline(drill: Drill) -> Text:
    fatal, losses = sum(not loss.survived for loss in drill.losses), counted(len(drill.losses), "loss", "losses")
    if fatal:
        return line(f"The fleet does not survive {fatal:,} of {losses} of one {drill.lose}.", style="bold red")
    if drill.untried:
        return line(f"The fleet survives the {losses} that were tried.", style="bold yellow")
    return line(f"The fleet survives the loss of any one {drill.lose}: {losses} tried.", style="bold green")


def drill_view(drill: Drill, *, everything: bool = False) -> RenderableType:
    """Equivalent losses share a row. Unless `everything` is asked for, only the worst are shown."""
    twins = Counter(loss.same_as for loss in drill.losses)
    distinct = sorted((loss for loss in drill.losses if loss.same_as is None), key=_severity)
    shown = distinct if everything else distinct[:_ROWS]
    names = {
        loss.domain: loss.domain + (f" and {twins[loss.domain]:,} like it" if twins[loss.domain] else "")
        for loss in shown
    }
    grid = table([drill.lose, *_HEADERS], ([(names[loss.domain], "bold"), *_tally(loss)] for loss in shown), "llrrrl")
    details = []
    for loss in shown if everything else shown[:_DETAILED]:
        harms = list(_harms(loss))
        kept = harms if everything else harms[:_LINES]
        if harms:
            details.append(section(f"Losing {names[loss.domain]}", *kept, *more(len(harms) - len(kept), "line")))
    untried = [line(f"Not tried: {listed(drill.untried)}", style="yellow")] if drill.untried else []
    return paragraphs(
        section(f"Losing one {drill.lose}", grid, *more(len(distinct) - len(shown), "row")) if shown else None,
        *details,
        Group(_headline(drill), *untried),
    )


def timeline_view(timeline: Timeline) -> RenderableType:
    """Show the first events, and with them the first that is not survived."""
    fatal = next((event for event in timeline.events if not event.survived), None)
    shown = [event for position, event in enumerate(timeline.events) if position < _ROWS or event is fatal]
    rows = ([each.time, each.action, listed(each.machines, 3) or "none", *_tally(each)] for each in shown)
    grid = table(["at", "event", "machines", *_HEADERS], rows, "rlllrrrl")
    return Group(grid, *more(len(timeline.events) - len(shown), "event"))
