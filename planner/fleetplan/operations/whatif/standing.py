"""The placement that failures strike: what runs now, or a plan's end state."""

from fleetplan.problem.layout import running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


def standing(fleet: Fleet, plan: Plan | None) -> tuple[Ledger, list[str]]:
    """Return a ledger under the rules that hold throughout, and the name of each of its machines."""
    problem = compile_fleet(fleet)
    layout = running_layout(problem) if plan is None else layout_of(problem, plan)
    names = [*problem.fleet.machine_index, *(purchase.name for purchase in (plan.buy if plan else ()))]
    return Ledger(problem, layout, end_state=False), names
