"""What a value comes to: a verdict, a few figures, and the tables to read first."""

from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

from fleetplan.views.tables.catalog import table
from fleetplan.views.tables.fleets import fleet_summary
from fleetplan_models.admission import Admission
from fleetplan_models.cost import Chargeback
from fleetplan_models.errors import InputError
from fleetplan_models.explanation import Explanation, PlanExplanation, Room
from fleetplan_models.fleet import Fleet
from fleetplan_models.frontier import Frontier
from fleetplan_models.tabular.columns import TONES, Tone
from fleetplan_models.tabular.table import Table
from fleetplan_models.text import amount_of_money, number, with_currency
from fleetplan_models.words import counted


class Figure(NamedTuple):
    """One headline number."""

    label: str
    value: str
    note: str = ""
    tone: Tone = "plain"


class Summary(NamedTuple):
    """A value's verdict in a word and in a sentence, and what is shown under it."""

    word: str
    sentence: str
    # By name, and none of them empty.
    tables: dict[str, Table]
    figures: Sequence[Figure] = ()
    tone: Tone = "plain"


def tables_of(value: object, *names: str) -> dict[str, Table]:
    """Return those of a value's named tables that have rows."""
    return {name: found for name in names if (found := table(value, name))}


@singledispatch
def summarise(value: object) -> Summary:
    """Return what a fleet or an answer comes to."""
    raise TypeError(f"{type(value).__name__} has no summary")


@summarise.register
def _fleet(fleet: Fleet) -> Summary:
    try:
        return Summary("Fleet", f"{fleet_summary(fleet)}.", tables_of(fleet, "machines", "workloads", "offers"))
    except InputError as error:
        # A fleet that is being built in Python is not checked until it is used.
        return Summary("Invalid fleet", "; ".join(map(str, error.errors)), {}, tone="bad")


@summarise.register
def _chargeback(found: Chargeback) -> Summary:
    monthly = with_currency(amount_of_money(found.monthly), found.currency)
    return Summary("Cost", f"{number(found.hourly)} an hour, {monthly} a month.", tables_of(found, "charges"))


@summarise.register
def _explanation(explanation: Explanation) -> Summary:
    fitting = list(explanation.machines.values()).count(())
    sentence = f"One more replica fits on {fitting:,} of {counted(len(explanation.machines), 'machine')}."
    return Summary(
        explanation.workload,
        sentence + (f" It asks for: {explanation.summary}." if explanation.summary else ""),
        tables_of(explanation, "rules", "machines", "offers"),
        tone="good" if fitting else "bad",
    )


@summarise.register
def _plan_explanation(explanation: PlanExplanation) -> Summary:
    sentence = f"{counted(len(explanation.moved), 'departure')}, {counted(len(explanation.kept), 'machine')} kept on."
    return Summary(explanation.workload or "Explanation", sentence, tables_of(explanation, "moved", "kept"))


@summarise.register
def _admission(admission: Admission) -> Summary:
    placed = f"{counted(len(admission.machines), 'new replica')} of {admission.workload}."
    return Summary(
        admission.status.capitalize(),
        placed if admission.admitted else admission.reason or admission.workload,
        tables_of(admission, "replicas", "rules", "machines"),
        tone=TONES[admission.status],
    )


@summarise.register
def _room(room: Room) -> Summary:
    if room.now is None:
        more = "any number"
    elif room.counted_all:
        more = f"{room.now:,}"
    else:
        more = f"at least {room.now:,}"
    return Summary(room.workload, f"{room.running:,} running, and room for {more} more now.", tables_of(room, "room"))


@summarise.register
def _frontier(frontier: Frontier) -> Summary:
    if frontier.failure is not None:
        return summarise(frontier.failure)
    untried = "" if frontier.complete else " The search ended before every cap on moves was tried."
    sentence = f"{counted(len(frontier.rows), 'plan')}, each with more moves and a lower cost than the last."
    return Summary("Frontier", sentence + untried, tables_of(frontier, "frontier"))
