"""A plan for people, in the manner of `terraform plan`: the details first, and the verdict last."""

from itertools import takewhile

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.tables.changes import totals, workload_changes
from fleetplan.views.tables.plans import goal_rows
from fleetplan.views.terminal.conflict import conflict_view, left_out_view, remedies_view
from fleetplan.views.terminal.cost import cost_view, use_view
from fleetplan.views.terminal.diff import diff_view, totals_line
from fleetplan.views.terminal.goals import goals_view
from fleetplan.views.terminal.waves import waves_view
from fleetplan.views.terminal.widgets import line, paragraphs
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.text import percent
from fleetplan_models.words import counted

_NO_PLAN = {
    "infeasible": "it is proved that no placement keeps every rule.",
    "blocked": "there are valid end states, but no safe way to one was found.",
    "unknown": "the search ended with neither a plan nor a proof that there is none. Try a longer --time-limit.",
}


def _quality(plan: Plan) -> Text:
    if plan.status == "optimal":
        return line(("Optimal: ", "bold green"), "proved for every goal.")
    if plan.status == "partial":
        short = f"{counted(sum(plan.left_out.values()), 'replica')} of {counted(len(plan.left_out), 'workload')}"
        return line(("PARTIAL: ", "bold red"), f"it leaves out {short}, so the fleet is not fully placed.")
    rows = goal_rows(plan)
    facts = ["it keeps every rule"]
    if proved := [row.goal for row in takewhile(lambda row: row.gap == 0, rows)]:
        facts.append(f"it is proved the best for {', '.join(proved)}")
    for row in rows:
        if row.gap:
            facts.append(f"the gap to the proved bound on {row.goal} is {percent(row.gap)}")
            break
    return line(("Feasible: ", "bold yellow"), "; ".join(facts), ".")


def _survival(fleet: Fleet, plan: Plan) -> Text | None:
    if plan.fallbacks is None or fleet.policy.survive is None:
        return None
    return line(
        (f"Survives the loss of any one {fleet.policy.survive}. ", "bold"), "The plan's JSON has the fallbacks."
    )


def plan_view(fleet: Fleet, plan: Plan, *, full: bool = False) -> RenderableType:
    """Lay out a plan that was made for this fleet. Long lists are summarised, unless `full`."""
    causes = conflict_view(plan, full), remedies_view(plan)
    if plan.status in _NO_PLAN:
        return paragraphs(*causes, line((f"No plan ({plan.status}): ", "bold red"), _NO_PLAN[plan.status]))
    changes = workload_changes(fleet, plan)
    counts = totals(plan, changes)
    label = "Partial plan: " if plan.status == "partial" else "Plan: "
    summary = line((label, "bold"), totals_line(counts) if counts else "no changes", ".")
    return paragraphs(
        diff_view(resolve_fleet(fleet), plan, changes, full),
        waves_view(plan, full),
        use_view(plan.cost, full),
        cost_view(plan.cost, full),
        goals_view(plan),
        _survival(fleet, plan),
        left_out_view(plan, full),
        *causes,
        Group(summary, _quality(plan)),
    )
