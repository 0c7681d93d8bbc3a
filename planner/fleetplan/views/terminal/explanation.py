"""What blocks a replica on each machine, and why a plan does what it does."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from rich.console import Group, RenderableType

from fleetplan.views.terminal.conflict import cause_rows
from fleetplan.views.terminal.widgets import Part, first, line, listing, more, paragraphs, section
from fleetplan_models.explanation import Departure, Explanation, PlanExplanation, Retention
from fleetplan_models.verdicts import Verdict
from fleetplan_models.words import counted, listed

Places = Mapping[str, Sequence[Verdict]]
_MOST_GROUPS = 12
_MOST_ROWS = 40
_NAMES_IN_TITLE = 4
_NAMES_IN_ROW = 3
_COLOURS = {"never": "red", "on-change": "yellow"}


class _Distance(NamedTuple):
    """How far a place is from taking the replica. It sorts by these fields, in this order."""

    permanent_rules: int
    rules: int
    # Each shortfall counts as a share of the largest of its resource.
    shortfall: float


def _shortfall(verdict: Verdict) -> int:
    return verdict.shortfall or 1


def _permanent(verdicts: Sequence[Verdict]) -> list[Verdict]:
    return [each for each in verdicts if each.retry == "never"]


def _nearest_first(places: Places) -> list[str]:
    widest: Counter[str | None] = Counter()
    for found in chain.from_iterable(places.values()):
        widest[found.resource] = max(widest[found.resource], _shortfall(found))

    def distance(name: str) -> _Distance:
        verdicts = places[name]
        return _Distance(
            permanent_rules=len(_permanent(verdicts)),
            rules=len(verdicts),
            shortfall=sum(_shortfall(each) / widest[each.resource] for each in verdicts),
        )

    return sorted(places, key=distance)


def _group_by(names: Sequence[str], places: Places, likeness: Callable[[Verdict], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for name in names:
        groups.setdefault(tuple(map(likeness, places[name])), []).append(name)
    return list(groups.values())


def _grouped(places: Places, full: bool) -> list[list[str]]:
    """Group places with the same reasons or, where that leaves too many groups, the same rules. Nearest first."""
    names = _nearest_first(places)
    groups = _group_by(names, places, attrgetter("rule", "retry", "reason"))
    if full or len(groups) <= _MOST_GROUPS:
        return groups
    return _group_by(names, places, attrgetter("rule", "retry", "resource"))


def _group_title(names: list[str], places: Places, noun: str, full: bool) -> Part:
    if len(names) == 1:
        return names[0]
    title = f"{counted(len(names), noun)}: {listed(names, len(names) if full else _NAMES_IN_TITLE)}"
    if len(_group_by(names, places, attrgetter("reason"))) == 1:
        return title
    return line(title, (f"; on the nearest, {names[0]}", "not bold dim"))


def _group_view(names: list[str], places: Places, noun: str, full: bool) -> RenderableType:
    rows = [(each.rule, (each.retry, _COLOURS[each.retry]), each.reason) for each in places[names[0]]]
    body = listing(rows) if rows else line("fits", style="green")
    return section(_group_title(names, places, noun, full), body)


def verdicts_view(places: Places, noun: str = "machine", *, full: bool = False) -> RenderableType | None:
    """Show every rule that blocks each place. Unless `full`, only the nearest groups are shown."""
    groups = _grouped(places, full)
    shown = first(groups, _MOST_GROUPS, full)
    views = [_group_view(names, places, noun, full) for names in shown]
    return Group(*views, *more(sum(map(len, groups[len(shown) :])), noun)) if views else None


def _tally(places: Places, noun: str) -> str:
    blocked = list(filter(None, places.values()))
    fits = len(places) - len(blocked)
    never = len(list(filter(_permanent, blocked)))
    parts = {"could after other replicas change": len(blocked) - never, "never can": never}
    rest = "".join(f", {count:,} {phrase}" for phrase, count in parts.items() if count)
    return f"{fits:,} of {counted(len(places), noun)} can take one more replica{rest}."


def explanation_view(found: Explanation, *, full: bool = False) -> RenderableType:
    """Lay out what blocks one more replica on each machine and offer."""
    offers = verdicts_view(found.offers, "offer", full=full)
    tallies = [_tally(found.machines, "machine")]
    if found.offers:
        tallies.append(_tally(found.offers, "offer"))
    return paragraphs(
        line((f"{found.workload} asks: ", "bold"), found.summary),
        verdicts_view(found.machines, full=full),
        offers and section("If bought", offers),
        Group(*(line(tally, style="bold") for tally in tallies)),
    )


def _rows_view(title: str, rows: Sequence[Sequence[Part]], noun: str, full: bool) -> RenderableType | None:
    shown = first(rows, _MOST_ROWS, full)
    return section(title, listing(shown), *more(len(rows) - len(shown), noun)) if rows else None


def _departure_cells(departure: Departure) -> Sequence[Part]:
    route = f"{departure.machine} -> {departure.to}" if departure.to else f"stops on {departure.machine}"
    return (departure.workload, "bold"), route, departure.reason


def _retention_rows(kept: Sequence[Retention], full: bool) -> list[Sequence[Part]]:
    """Machines that stay on for the same reason share a row."""
    alike: dict[str, list[str]] = {}
    for each in kept:
        alike.setdefault(each.reason, []).append(each.machine)
    return [((listed(names, len(names) if full else _NAMES_IN_ROW), "bold"), reason) for reason, names in alike.items()]


def plan_explanation_view(found: PlanExplanation, *, full: bool = False) -> RenderableType:
    """Say why replicas leave and machines stay on. A single machine also gets the rules that hold it."""
    if not found.moved and not found.kept:
        subject = f"No replica of {found.workload}" if found.workload else "No replica"
        return line(f"{subject} leaves its machine.")
    causes = found.kept[0].causes if len(found.kept) == 1 else ()
    return paragraphs(
        _rows_view("Why replicas leave", list(map(_departure_cells, found.moved)), "replica", full),
        _rows_view("Why machines stay on", _retention_rows(found.kept, full), "reason", full),
        section("The rules", listing(cause_rows(causes))) if causes else None,
    )
