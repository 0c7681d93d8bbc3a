"""The placement that failures strike: what runs now, or a plan's end state."""

from typing import NamedTuple

from fleetplan.problem.layout import running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.survive.health import Health
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


class Standing(NamedTuple):
    """A placement before any failure.

    Attributes:
        ledger: It, under the rules that hold throughout.
        names: The name of each of its machines.
        health: What is up in it.
    """

    ledger: Ledger
    names: list[str]
    health: Health


def standing(fleet: Fleet, plan: Plan | None) -> Standing:
    """Return a plan's end state or, with no plan, what runs."""
    problem = compile_fleet(fleet)
    layout = running_layout(problem) if plan is None else layout_of(problem, plan)
    names = [*problem.fleet.machine_index, *(purchase.name for purchase in (plan.buy if plan else ()))]
    ledger = Ledger(problem, layout, end_state=False)
    stranded = problem.stranded.counts.tolist() if plan is None else [0] * len(problem.workloads)
    return Standing(ledger, names, Health(ledger, stranded))
