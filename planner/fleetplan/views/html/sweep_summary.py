"""What a sweep and a drill come to."""

from collections.abc import Iterator

from fleetplan.views.html.summary import Figure, Summary, summarise, tables_of
from fleetplan.views.tables.costs import monthly
from fleetplan_models.comparison import Comparison
from fleetplan_models.drill import Drill
from fleetplan_models.tabular.columns import Tone, money
from fleetplan_models.words import counted


def _figures(comparison: Comparison) -> Iterator[Figure]:
    base, rows = comparison.base, comparison.scenarios
    if not base.succeeded:
        yield Figure("Base", "no plan", base.status, "bad")
    elif base.cost is not None:
        yield Figure("Base, a month", money(monthly(base.cost)), counted(base.machines or 0, "machine"))
    costs = {row.name: monthly(row.cost) for row in rows if row.succeeded and row.cost is not None}
    if len(set(costs.values())) > 1:
        for label, pick in (("Cheapest scenario", min), ("Dearest scenario", max)):
            name = pick(costs, key=costs.__getitem__)
            yield Figure(label, money(costs[name]), name)
    yield Figure("With a plan", f"{sum(row.succeeded for row in rows):,} of {len(rows):,}")
    if judged := [row.met for row in comparison.rows if row.met is not None]:
        broken = judged.count(False)
        note = f"{broken:,} broken" if broken else ""
        yield Figure("Expectations met", f"{len(judged) - broken:,} of {len(judged):,}", note, "bad")


@summarise.register
def summarise_sweep(comparison: Comparison) -> Summary:
    rows = comparison.rows
    broken = sum(bool(row.unmet) for row in rows if row.answered)
    counts = {
        "with a broken expectation": broken,
        "with no answer": sum(not row.answered for row in rows),
        "with no plan": sum(row.answered and not row.succeeded for row in rows),
        "that did not survive timed failures": sum(bool(row.timeline and not row.timeline.survived) for row in rows),
    }
    faults = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    verdict: tuple[str, Tone] = ("Done", "plain")
    if not comparison.passed:
        verdict = ("Failed", "bad") if broken else ("Incomplete", "warn")
    elif any(row.met for row in rows):
        verdict = ("Passed", "good")
    sentence = f"The base and {counted(len(comparison.scenarios), 'scenario')}: {faults or 'each has a plan'}."
    return Summary(
        verdict[0],
        sentence + (" Every expectation holds." if verdict[0] == "Passed" else ""),
        tables_of(comparison, "scenarios", "events"),
        list(_figures(comparison)),
        verdict[1],
    )


@summarise.register
def summarise_drill(drill: Drill) -> Summary:
    survived, total = sum(loss.survived for loss in drill.losses), len(drill.losses) + len(drill.untried)
    untried = f" Time ran out before {len(drill.untried):,}." if drill.untried else ""
    verdict: tuple[str, Tone] = ("Survives", "good")
    if not drill.survived:
        verdict = ("Fails", "bad") if survived < len(drill.losses) else ("Incomplete", "warn")
    sentence = f"The fleet survives {survived:,} of {counted(total, 'loss', 'losses')} of one {drill.lose}.{untried}"
    return Summary(verdict[0], sentence, tables_of(drill, "losses", "effects"), tone=verdict[1])
