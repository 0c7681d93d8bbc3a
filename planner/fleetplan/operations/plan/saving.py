"""The fewest moves that save a share of the bill."""

from collections.abc import Sequence
from fractions import Fraction

from fleetplan.operations.plan.answer import unchecked_plan, warm_starts
from fleetplan.operations.plan.ranks import led_by
from fleetplan.operations.plan.refusals import refusal
from fleetplan.operations.plan.run import PlanRun
from fleetplan.problem.goals.objective import leading_rank
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ceiling, Source
from fleetplan.problem.problem import Problem
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan_models.conflict import Cause, Remedy
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.plan import Plan
from fleetplan_models.text import number

_SAVE = Source("save", "--save", "", "")
_PERCENT, _TENTHS = 100, 10


def _target(problem: Problem, share: float) -> Fraction:
    if not 0 < share < 1:
        raise InputError(Diagnostic(field="save", message=f"should be a share between 0 and 1, not {share}"))
    if not (bill := problem.pricing.standing_cost):
        raise InputError(Diagnostic(field="save", message="nothing is paid for today, so there is no bill to save on"))
    return bill * (1 - Fraction(str(share)))


def _saving(problem: Problem, bill: Fraction) -> str:
    """Return what a bill saves as a percentage, rounded down so that asking for it succeeds."""
    tenths = int(_PERCENT * _TENTHS * (1 - bill / problem.pricing.standing_cost))
    return f"{number(Fraction(tenths, _TENTHS))}%"


def _out_of_reach(cheapest: Incumbent, found: Solution, target: Fraction) -> Plan:
    """Refuse a saving that no layout was found for: as proved, if the bound on the bill is above it."""
    problem, bound = cheapest.problem, cheapest.bounds().get("cost")
    safeguards = range(leading_rank(problem))
    proved = bound is not None and bound > target and all(map(cheapest.proved, safeguards))
    asked = f"that saving leaves a bill of {number(target)} an hour"
    if proved and bound is not None:
        held = " without more risk" if any(cheapest.objectives[rank].can_vary(problem) for rank in safeguards) else ""
        message = f"{asked}, and no plan costs less than {number(bound)}{held}"
    else:
        message = f"{asked}, and the lowest that was found is {number(found.goals['cost'])}"
    remedies = []
    if found.goals["cost"] < problem.pricing.standing_cost:
        remedies.append(Remedy(kind="save", message=f"ask to save {_saving(problem, found.goals['cost'])}"))
    cause = Cause(rule=_SAVE.rule, message=message, field=_SAVE.section)
    return Plan(status="infeasible" if proved else "unknown", conflict=(cause,), remedies=tuple(remedies))


def saving_plan(problem: Problem, share: float, run: PlanRun, start: Sequence[Layout]) -> Plan:
    """Lower the bill until it saves enough, and then lower the moves under that ceiling.

    Were the ceiling a rule from the start, it could be met at the cost of `risk`.

    Args:
        problem: The fleet's own rules and goals.
        share: Of today's bill, between 0 and 1.
        run: The options, and the time.
        start: Layouts to begin from, besides what runs.
    """
    target, policy = _target(problem, share), problem.fleet.spec.policy
    by_cost = problem.derive(goals=led_by(policy, ["cost", "moves"]))

    def is_decided(incumbent: Incumbent) -> bool:
        found, cost_rank = incumbent.solution, leading_rank(by_cost)
        if found is None or not all(map(incumbent.proved, range(cost_rank))):
            return False
        return found.goals["cost"] <= target or incumbent.proved(cost_rank)

    for_diagnosis = run.params.schedule.diagnosis_share * run.clock.left
    cheapest = run.search(by_cost, warm_starts(by_cost, start, run), without_layout=for_diagnosis, enough=is_decided)
    if (found := cheapest.solution) is None:
        return refusal(cheapest, run)
    if found.goals["cost"] > target:
        return _out_of_reach(cheapest, found, target)
    by_moves = problem.derive(add=[Ceiling(_SAVE, "cost", target)], goals=led_by(policy, ["moves"]))
    return unchecked_plan(by_moves, run, [found.layout])
