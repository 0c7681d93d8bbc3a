"""A plan for people, in the manner of `terraform plan`: the details first, and the verdict last."""

from rich.console import Group, RenderableType
from rich.text import Text

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.tables.changes import totals, workload_changes
from fleetplan.views.tables.verdicts import first_open_rank, holding, proved_ranks, survives
from fleetplan.views.terminal.conflict import conflict_view, left_out_view, remedies_view
from fleetplan.views.terminal.cost import cost_view, use_view
from fleetplan.views.terminal.diff import diff_view, totals_line
from fleetplan.views.terminal.findings import commitments_view, findings_view, pools_view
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
        held = holding(plan, "cost") if plan.goals.get("cost") else ""
        cost = f" The cost is the least{held}." if held else ""
        return line(("Optimal: ", "bold green"), "proved for every goal.", cost)
    if plan.status == "partial" and plan.job and plan.job.kind == "maintain":
        return line(("PARTIAL: ", "bold red"), "it skips some of the machines that were to be maintained.")
    if plan.status == "partial":
        short = f"{counted(sum(plan.left_out.values()), 'replica')} of {counted(len(plan.left_out), 'workload')}"
        return line(("PARTIAL: ", "bold red"), f"it leaves out {short}, so the fleet is not fully placed.")
    facts = ["it breaks no rule that held before" if plan.standing else "it keeps every rule"]
    if proved := proved_ranks(plan):
        facts.append(f"it is proved the best for {', then '.join(proved)}")
    if (unproved := first_open_rank(plan)) and unproved.gap:
        facts.append(f"the gap to the proved bound on {unproved.rank} is {percent(unproved.gap)}")
    return line(("Feasible: ", "bold yellow"), "; ".join(facts), ".")


def _survival(fleet: Fleet, plan: Plan) -> Text | None:
    sentence = survives(plan, fleet)
    return line((sentence, "bold"), " The plan's JSON has the fallbacks.") if sentence else None


def plan_view(fleet: Fleet, plan: Plan, *, full: bool = False) -> RenderableType:
    """Lay out a plan that was made for this fleet. Long lists are summarised, unless `full`."""
    causes = conflict_view(plan, full), remedies_view(plan)
    if plan.status in _NO_PLAN:
        verdict = line((f"No plan ({plan.status}): ", "bold red"), _NO_PLAN[plan.status])
        return paragraphs(findings_view(plan, full), *causes, verdict)
    changes = workload_changes(fleet, plan)
    counts = totals(plan, changes)
    label = "Partial plan: " if plan.status == "partial" else "Plan: "
    summary = line((label, "bold"), totals_line(counts) if counts else "no changes", ".")
    return paragraphs(
        diff_view(resolve_fleet(fleet), plan, changes, full),
        commitments_view(plan),
        waves_view(plan, full),
        pools_view(plan, full),
        use_view(plan.cost, full),
        cost_view(plan.cost, full),
        goals_view(plan),
        _survival(fleet, plan),
        findings_view(plan, full),
        left_out_view(plan, full),
        *causes,
        Group(summary, _quality(plan)),
    )
