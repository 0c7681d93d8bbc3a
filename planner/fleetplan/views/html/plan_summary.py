"""What a plan comes to. One that is not a success says so first, and why."""

from collections.abc import Iterator

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.html.summary import Figure, Summary, summarise, tables_of
from fleetplan.views.tables.changes import totals_in_words
from fleetplan.views.tables.costs import monthly, priced
from fleetplan.views.tables.end_state import fleet_of, has_end_state
from fleetplan.views.tables.findings import FINDINGS
from fleetplan.views.tables.plans import weighted_rank_rows
from fleetplan.views.tables.verdicts import first_open_rank, holding, survives
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.columns import TONES, money, signed_money
from fleetplan_models.text import percent
from fleetplan_models.words import counted, listed

CAUSES = ("left_out", "conflict", "remedies")
_MANY_MOVES = 50
_NO_PLAN = {
    "infeasible": "No plan: it is proved that no placement keeps every rule.",
    "blocked": "No plan: there are valid end states, but no safe way to one was found.",
    "unknown": "No plan: the search ended with neither a plan nor a proof that there is none. Give it longer.",
}


def _sentence(plan: Plan) -> str:
    if not has_end_state(plan):
        doubt = " Some of the causes below may play no part." if plan.conflict_minimal is False else ""
        return _NO_PLAN[plan.status] + doubt
    if plan.status == "partial":
        short = f"{counted(sum(plan.left_out.values()), 'replica')} of {counted(len(plan.left_out), 'workload')}"
        return f"The fleet is not fully placed: this plan leaves out {short}."
    if plan.fleet is None:
        return f"It places {counted(sum(map(len, plan.placement.values())), 'replica')}."
    changes = totals_in_words(fleet_of(plan), plan) or "No changes"
    sentence = f"{changes}."
    if down := list(dict.fromkeys(outage.workload for outage in plan.downtime)):
        sentence += f" Downtime for {listed(down, 3)}."
    return " ".join(filter(None, (sentence, survives(plan, plan.fleet))))


def _cost(plan: Plan) -> Figure | None:
    before = monthly(plan.goals_before.get("cost", 0))
    after = monthly(plan.goals.get("cost", 0))
    figure = Figure(priced("Cost a month", plan.currency), money(after))
    if "cost" not in plan.goals_before:
        return figure if after else None
    if before == after:
        return figure._replace(note="unchanged") if after else None
    if not before:
        return figure._replace(note="from nothing")
    sign = "+" if after > before else "-"
    note = f"{signed_money(after - before)} ({sign}{percent(abs(after - before) / before)})"
    return figure._replace(note=note, tone="good" if after < before and plan.succeeded else "plain")


def _proof(plan: Plan) -> Iterator[Figure]:
    unproved = first_open_rank(plan)
    if plan.status == "optimal":
        held = holding(plan, "cost") if plan.goals.get("cost") else ""
        yield Figure("Gap to the bound", "0%", "proved for every goal" + (f"; cost{held}" if held else ""), "good")
    elif unproved and unproved.gap is not None:
        yield Figure("Gap to the bound", percent(unproved.gap), f"on {unproved.rank}{holding(plan, unproved.rank)}")
    elif unproved:
        yield Figure("Gap to the bound", "unknown", f"no bound on {unproved.rank}")


def _figures(plan: Plan) -> Iterator[Figure]:
    if cost := _cost(plan):
        yield cost
    if plan.fleet is not None:
        before = len(resolve_fleet(plan.fleet).machines)
        after = before + len(plan.buy) - len(plan.release)
        yield Figure("Machines on", f"{after:,}", f"from {before:,}" if before != after else "unchanged")
    if "moves" in plan.goals:
        yield Figure("Moves", f"{plan.goals['moves']:,}", counted(len(plan.detours), "detour") if plan.detours else "")
    if plan.risks:
        yield Figure("Risks", f"{len(plan.risks):,}", "listed below", "warn")
    if plan.waves:
        yield Figure("Waves", f"{len(plan.waves):,}", counted(sum(map(len, plan.waves)), "action"))
    yield from _proof(plan)


def _main_table(plan: Plan) -> str:
    if plan.fleet is None:
        return "placement"
    return "workloads" if plan.goals.get("moves", 0) > _MANY_MOVES else "changes"


def goal_tables(plan: Plan) -> tuple[str, ...]:
    """Return the names of the tables that say how good a plan is."""
    return ("goals", "ranks") if weighted_rank_rows(plan) else ("goals",)


@summarise.register
def summarise_plan(plan: Plan) -> Summary:
    """Return a plan's verdict, with its causes first where it has any."""
    summary = Summary(
        plan.status.capitalize(), _sentence(plan), tables_of(plan, *CAUSES, *FINDINGS), tone=TONES[plan.status]
    )
    if not has_end_state(plan):
        return summary
    tables = summary.tables | tables_of(plan, "downtime", *goal_tables(plan), _main_table(plan), "pools", "waves")
    return summary._replace(tables=tables, figures=list(_figures(plan)))
