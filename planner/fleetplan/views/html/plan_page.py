"""What goes on a plan's page."""

from fleetplan.views.html.charts import axis, search_chart
from fleetplan.views.html.fill_map import STEPS, fill_map
from fleetplan.views.html.plan_summary import CAUSES, goal_tables
from fleetplan.views.html.summary import tables_of
from fleetplan.views.tables.costs import SPLITS, priced
from fleetplan.views.tables.end_state import fleet_of, has_end_state
from fleetplan.views.tables.fill import plan_fill
from fleetplan.views.tables.findings import FINDINGS
from fleetplan.views.tables.rollouts import ACTIONS
from fleetplan.views.tables.series import cost_parts, searches, wave_spans
from fleetplan_models.plan import Plan

_MOST_COST_PARTS = 9
_MOST_COLUMNS = 80
_MOST_SEARCHES = 2
_TABLES = (
    "machines",
    "zones",
    "commitments",
    "workloads",
    "changes",
    "actions",
    "downtime",
    "detours",
    "pools",
    "fallbacks",
)


def plan_content(plan: Plan) -> dict[str, object]:
    """Return the values of the template plan.html."""
    causes = tables_of(plan, *CAUSES, *FINDINGS)
    if not has_end_state(plan):
        return {"causes": causes, "placed": False}
    costs = {by: parts for by in SPLITS if len(parts := cost_parts(plan, by, _MOST_COST_PARTS)) > 1}
    spans = wave_spans(plan, _MOST_COLUMNS)
    # A goal that was settled at the first step has nothing to draw.
    searched = {goal: steps for goal, steps in searches(plan).items() if steps[0].seconds < steps[-1].seconds}
    charted = [goal for goal in plan.goals if goal in searched][:_MOST_SEARCHES]
    return {
        "causes": causes,
        "placed": True,
        "cost_title": priced("Cost a month", plan.currency),
        "tables": tables_of(plan, *_TABLES, *goal_tables(plan)),
        "map": fill_map(plan_fill(fleet_of(plan), plan)),
        "steps": STEPS,
        "costs": costs,
        "spans": spans,
        "kinds": ACTIONS,
        "height": axis(0, max((sum(span.counts) for span in spans), default=1), whole=True),
        "searches": {goal: search_chart(searched[goal]) for goal in charted},
    }
