"""What blocks a replica on each machine, and why a plan does what it does."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from rich.console import Group, RenderableType

from fleetplan.views.terminal.conflict import cause_rows
from fleetplan.views.terminal.widgets import Part, line, listing, more, paragraphs, section
from fleetplan_models.explanation import Explanation, PlanExplanation
from fleetplan_models.verdicts import Verdict
from fleetplan_models.words import counted, listed

Places = Mapping[str, Sequence[Verdict]]
_MOST_GROUPS = 12
_MOST_ROWS = 40


def _distances(places: Places) -> dict[str, tuple[int, int, float]]:
    """Rank each place by what can never change, then by how many rules block it, then by how much it lacks."""
    widest: Counter[str | None] = Counter()
    for found in (each for verdicts in places.values() for each in verdicts):
        widest[found.resource] = max(widest[found.resource], found.shortfall or 1)
    return {
        name: (
            sum(each.retry == "never" for each in verdicts),
            len(verdicts),
            sum((each.shortfall or 1) / widest[each.resource] for each in verdicts),
        )
        for name, verdicts in places.items()
    }


def _grouped(places: Places, full: bool) -> list[list[str]]:
    """Group places with the same reasons or, where that leaves too many groups, the same rules. Nearest first."""
    nearest_first = sorted(places, key=_distances(places).__getitem__)
    for exact in (True, False):
        groups: dict[Hashable, list[str]] = {}
        for name in nearest_first:
            key = tuple((each.rule, each.retry, each.reason if exact else each.resource) for each in places[name])
            groups.setdefault(key, []).append(name)
        if full or len(groups) <= _MOST_GROUPS:
            break
    return list(groups.values())


def _group_view(names: list[str], places: Places, noun: str, full: bool) -> RenderableType:
    verdicts = places[names[0]]
    alike = len({tuple(each.reason for each in places[name]) for name in names}) == 1
    title = names[0] if len(names) == 1 else f"{counted(len(names), noun)}: {listed(names, len(names) if full else 4)}"
    rows = [(each.rule, (each.retry, "red" if each.retry == "never" else "yellow"), each.reason) for each in verdicts]
    return section(
        line(title, ("" if alike else f"; on the nearest, {names[0]}", "not bold dim")),
        listing(rows) if rows else line("fits", style="green"),
    )


def verdicts_view(places: Places, noun: str = "machine", *, full: bool = False) -> RenderableType | None:
    """Show every rule that blocks each place. Unless `full`, only the nearest groups are shown."""
    groups = _grouped(places, full)
    shown = groups[: None if full else _MOST_GROUPS]
    views = [_group_view(names, places, noun, full) for names in shown]
    return Group(*views, *more(sum(map(len, groups[len(shown) :])), noun)) if views else None


def _tally(places: Places, noun: str) -> str:
    fits = sum(not verdicts for verdicts in places.values())
    never = sum(any(each.retry == "never" for each in verdicts) for verdicts in places.values())
    parts = {"could after other replicas change": len(places) - fits - never, "never can": never}
    rest = "".join(f", {count:,} {phrase}" for phrase, count in parts.items() if count)
    return f"{fits:,} of {counted(len(places), noun)} can take one more replica{rest}."


def explanation_view(found: Explanation, *, full: bool = False) -> RenderableType:
    offers = verdicts_view(found.offers, "offer", full=full)
    tallies = [_tally(found.machines, "machine"), *([_tally(found.offers, "offer")] if found.offers else [])]
    return paragraphs(
        line((f"{found.workload} asks: ", "bold"), found.summary),
        verdicts_view(found.machines, full=full),
        offers and section("If bought", offers),
        Group(*(line(tally, style="bold") for tally in tallies)),
    )


def _rows_view(title: str, rows: Sequence[Sequence[Part]], noun: str, full: bool) -> RenderableType | None:
    shown = rows[: None if full else _MOST_ROWS]
    return section(title, listing(shown), *more(len(rows) - len(shown), noun)) if rows else None


def plan_explanation_view(found: PlanExplanation, *, full: bool = False) -> RenderableType:
    moved = [
        (
            (each.workload, "bold"),
            f"{each.machine} -> {each.to}" if each.to else f"stops on {each.machine}",
            each.reason,
        )
        for each in found.moved
    ]
    alike: dict[str, list[str]] = {}
    for each in found.kept:
        alike.setdefault(each.reason, []).append(each.machine)
    kept = [((listed(names, len(names) if full else 3), "bold"), reason) for reason, names in alike.items()]
    causes = found.kept[0].causes if len(found.kept) == 1 else ()
    nothing = f"No replica{f' of {found.workload}' if found.workload else ''} leaves its machine."
    return paragraphs(
        _rows_view("Why replicas leave", moved, "replica", full) or (None if kept else line(nothing)),
        _rows_view("Why machines stay on", kept, "reason", full),
        section("The rules", listing(cause_rows(causes))) if causes else None,
    )
