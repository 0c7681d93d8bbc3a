"""The parts of a runbook, in order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fleetplan.operations.apply.progress import PlanProgress, split_steps
from fleetplan.operations.apply.rest import Step
from fleetplan.views.runbook.cautions import cautions
from fleetplan.views.runbook.markup import code
from fleetplan.views.runbook.pools import pools
from fleetplan.views.runbook.steps import Waves, commitments
from fleetplan.views.tables.changes import totals_in_words
from fleetplan.views.tables.plans import goal_rows
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.state import Underway
from fleetplan_models.text import amount_of_money
from fleetplan_models.words import counted


def _goals(plan: Plan) -> Iterator[str]:
    yield "| Goal | Before | After | Proved bound |\n|---|--:|--:|--:|"
    for row in goal_rows(plan):
        yield f"| {row.goal} | {row.read(row.before)} | {row.read(row.after)} | {row.read(row.bound)} |"


def _nothing_to_do(plan: Plan) -> Iterator[str]:
    what = "The plan has no waves" if plan.succeeded else f"There is no plan ({plan.status})"
    yield f"**{what}, so there is nothing to carry out.**"
    yield "\n".join(f"- {code(cause.rule)}: {code(cause.message)}" for cause in plan.conflict)
    if plan.remedies:
        yield "Any one of these gives a plan:"
        yield "\n".join(f"- {code(remedy.message)}" for remedy in plan.remedies)


def _overview(fleet: Fleet, rest: Plan, underway: Underway | None) -> Iterator[str]:
    changes = totals_in_words(fleet, rest)
    waves = counted(sum(map(bool, rest.waves or ())), "wave")
    if underway:
        left = f"{changes}, in {waves}" if changes else waves
        yield f"**The plan is under way,** with {underway.done} of {underway.waves} waves recorded. Left: {left}."
    else:
        parts = [f"{changes}, in {waves}" if changes else ""]
        parts.append(counted(len(rest.new_commitments), "commitment") if rest.new_commitments else "")
        yield f"**The plan is {rest.status}:** {'; '.join(filter(None, parts)) or 'no changes'}."
    if rest.goals:
        yield "\n".join(_goals(rest))
    if rest.cost and (rest.cost.monthly.before or rest.cost.monthly.after):
        before, after = amount_of_money(rest.cost.monthly.before), amount_of_money(rest.cost.monthly.after)
        currency = f", in {code(rest.currency)}" if rest.currency else ""
        yield f"Cost a month{currency}: {before} before, {after} after."


def _by_wave(steps: Sequence[Step]) -> dict[int, list[Action]]:
    waves = defaultdict(list)
    for step in steps:
        waves[step.wave].append(step.action)
    return waves


def _waves(fleet: Fleet, plan: Plan, underway: Underway | None) -> Iterator[str]:
    if not plan.waves:
        return
    yield "## Waves"
    yield (
        "A wave's actions may run at once, in any order. Begin the next wave only when every start is ready and "
        "every stop is complete. After wave N, record it with `fleetplan apply FLEET PLAN --through-wave N`."
    )
    done, left = map(_by_wave, split_steps(plan, underway))
    words = Waves(fleet, plan, underway.names if underway else {})
    for number in range(1, len(plan.waves) + 1):
        yield from words.section(number, done[number], left[number])


def _blocks(fleet: Fleet, plan: Plan, progress: PlanProgress | None) -> Iterator[str]:
    yield "# Rollout runbook"
    if plan.waves is None:
        yield from _nothing_to_do(plan)
        yield from cautions(plan.model_copy(update={"conflict": ()}))
        return
    rest, underway = (progress.rest, progress.underway) if progress else (plan, None)
    yield from _overview(fleet, rest, underway)
    yield from cautions(plan)
    yield from pools(fleet, rest)
    yield from commitments(plan, done=underway is not None)
    yield from _waves(fleet, plan, underway)


def runbook(fleet: Fleet, plan: Plan, *, progress: PlanProgress | None = None) -> str:
    """Return every step of a plan's rollout, as Markdown.

    Args:
        fleet: The fleet that the plan was made for, or as it stands if the plan is under way.
        plan: The plan. One with no waves gives a page that says why there is nothing to do.
        progress: How far the plan has come. What is done is ticked.
    """
    return "\n\n".join(filter(None, _blocks(fleet, plan, progress))) + "\n"
