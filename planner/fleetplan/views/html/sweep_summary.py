"""What a sweep and a drill come to."""

from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from fleetplan.views.html.summary import Figure, Summary, summarise, tables_of
from fleetplan.views.tables.costs import monthly, priced
from fleetplan_models.comparison import Comparison, ScenarioResult
from fleetplan_models.drill import Drill
from fleetplan_models.tabular.columns import Tone, money
from fleetplan_models.words import counted, listed


def _figures(comparison: Comparison) -> Iterator[Figure]:
    base, rows, currency = comparison.base, comparison.scenarios, comparison.currency
    if comparison.cost_today is not None:
        yield Figure(priced("Today, a month", currency), money(monthly(comparison.cost_today)))
    if not base.succeeded:
        yield Figure("Base", "no plan", base.status, "bad")
    elif base.cost is not None:
        machines = counted(base.machines or 0, "machine")
        yield Figure(priced("Base, a month", currency), money(monthly(base.cost)), machines)
    planned = [row for row in rows if row.succeeded]
    costs = {row.name: monthly(row.cost) for row in planned if row.cost is not None}
    if len(set(costs.values())) > 1:
        for label, pick in (("Cheapest scenario", min), ("Dearest scenario", max)):
            name = pick(costs, key=costs.__getitem__)
            yield Figure(label, money(costs[name]), name)
    yield Figure("With a plan", f"{len(planned):,} of {len(rows):,}")
    if judged := [row.met for row in comparison.rows if row.met is not None]:
        broken = judged.count(False)
        note = f"{broken:,} broken" if broken else ""
        yield Figure("Expectations met", f"{len(judged) - broken:,} of {len(judged):,}", note, "bad")


class _Verdict(NamedTuple):
    """The word that heads a summary."""

    word: str
    tone: Tone


_PASSED = _Verdict("Passed", "good")
_INCOMPLETE = _Verdict("Incomplete", "warn")
_BROKEN = "with a broken expectation"
_FAULTS: dict[str, Callable[[ScenarioResult], object]] = {
    _BROKEN: lambda row: row.answered and row.unmet,
    "with no answer": lambda row: not row.answered,
    "with no plan": lambda row: row.answered and not row.succeeded,
    "that did not survive timed failures": lambda row: row.timeline and not row.timeline.survived,
}


def _fault_counts(comparison: Comparison) -> dict[str, int]:
    counts = {}
    for fault, has_it in _FAULTS.items():
        if rows := list(filter(has_it, comparison.rows)):
            counts[fault] = len(rows)
    return counts


def _sweep_verdict(comparison: Comparison, faults: Container[str]) -> _Verdict:
    if _BROKEN in faults:
        return _Verdict("Failed", "bad")
    if not comparison.passed:
        return _INCOMPLETE
    if any(row.met for row in comparison.rows):
        return _PASSED
    return _Verdict("Done", "plain")


@summarise.register
def summarise_sweep(comparison: Comparison) -> Summary:
    """Return a sweep's verdict, with how many scenarios went wrong in each way."""
    faults = _fault_counts(comparison)
    verdict = _sweep_verdict(comparison, faults)
    outcome = ", ".join(f"{count:,} {fault}" for fault, count in faults.items()) or "each has a plan"
    sentence = f"The base and {counted(len(comparison.scenarios), 'scenario')}: {outcome}."
    if verdict == _PASSED:
        sentence += " Every expectation holds."
    if comparison.goals:
        sentence += f" Goals, in order: {', '.join(comparison.goals)}."
    sentence += "".join(f" In the base: {note.message}" for note in comparison.base.notes if note.kind == "repacking")
    tables = tables_of(comparison, "scenarios", "events")
    return Summary(verdict.word, sentence, tables, list(_figures(comparison)), verdict.tone)


def _drill_verdict(drill: Drill) -> _Verdict:
    if drill.survived:
        return _Verdict("Survives", "good")
    if drill.failed:
        return _Verdict("Fails", "bad")
    return _INCOMPLETE


@summarise.register
def summarise_drill(drill: Drill) -> Summary:
    """Return how many losses the fleet survives."""
    survived = len([loss for loss in drill.losses if loss.survived])
    total = len(drill.losses) + len(drill.untried)
    survives = f"survives {survived:,} of {counted(total, 'loss', 'losses')} of one {drill.lose}"
    sentence = f"The fleet {survives}."
    if drill.standing:
        faults = listed((cause.message for cause in drill.standing), 3)
        sentence = f"The fleet fails before any loss: {faults}. Apart from that, it {survives}."
    if drill.untried:
        sentence += f" Time ran out before {len(drill.untried):,}."
    verdict = _drill_verdict(drill)
    return Summary(verdict.word, sentence, tables_of(drill, "losses", "effects"), tone=verdict.tone)
