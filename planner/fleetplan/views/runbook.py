"""A plan as a checklist in Markdown, for a pull request."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from fleetplan.views.tables.changes import totals_in_words
from fleetplan.views.tables.plans import goal_rows
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.text import amount_of_money, plain, with_devices
from fleetplan_models.words import counted

# A wave of more lines than this is folded away.
_MOST_OPEN_LINES = 30


def _code(text: object) -> str:
    """Quote text so that none of it is read as Markdown, HTML or a mention."""
    shown = plain(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", shown)), default=0))
    pad = " " if "`" in shown or shown != shown.strip() else ""
    return f"{fence}{pad}{shown}{pad}{fence}"


def _goals(plan: Plan) -> Iterator[str]:
    yield "| Goal | Before | After | Proved bound |\n|---|--:|--:|--:|"
    for row in goal_rows(plan):
        yield f"| {row.goal} | {row.read(row.before)} | {row.read(row.after)} | {row.read(row.bound)} |"


def _place(action: Action, times: int) -> str:
    place = with_devices(_code(action.machine), action.devices)
    return f"{place} x{times}" if times > 1 else place


def _purchases(plan: Plan, wave: Sequence[Action]) -> Iterator[str]:
    orders = {order.name: order for order in plan.buy}
    for action in dict.fromkeys(wave):
        if action.action == "buy" and (order := orders.get(action.machine)):
            zone = f" in {_code(order.zone)}" if order.zone else ""
            yield f"Buy {_code(order.name)}: {_code(order.instance_type)}{zone}, {order.market}"


def _starts_and_stops(wave: Sequence[Action]) -> Iterator[str]:
    places = defaultdict(list)
    for action, times in Counter(wave).items():
        if action.workload:
            age = "the old " if action.outdated else ""
            places[f"{action.action.capitalize()} {age}{_code(action.workload)}"].append(_place(action, times))
    for step, found in places.items():
        yield f"{step} on {', '.join(found)}"


def _copies(plan: Plan, position: int) -> Iterator[str]:
    for outage in plan.downtime:
        if outage.stops_in_wave == position and outage.copy_from:
            route = f"from {_code(outage.copy_from)} to {_code(outage.copy_to)}"
            yield f"Once {_code(outage.workload)} has stopped, copy its data {route}"


def _steps(plan: Plan, position: int, wave: Sequence[Action]) -> Iterator[str]:
    yield from _purchases(plan, wave)
    yield from _starts_and_stops(wave)
    yield from (f"Release {_code(action.machine)}" for action in wave if action.action == "release")
    yield from _copies(plan, position)


def _wave(plan: Plan, position: int, wave: Sequence[Action]) -> Iterator[str]:
    yield f"### Wave {position}"
    steps = [f"- [ ] {step}" for step in _steps(plan, position, wave)]
    body = "\n".join(steps)
    folded = f"<details><summary>{counted(len(wave), 'action')}</summary>\n\n{body}\n\n</details>"
    yield body if len(steps) <= _MOST_OPEN_LINES else folded


def _cautions(plan: Plan) -> Iterator[str]:
    for outage in plan.downtime:
        span = f"from wave {outage.stops_in_wave} until it is ready in wave {outage.starts_in_wave}"
        yield f"- **Downtime:** {_code(outage.workload)} is down {span}."
    for name, count in plan.left_out.items():
        yield f"- **Left out:** {counted(count, 'replica')} of {_code(name)}."
    stays = defaultdict(list)
    for detour in plan.detours:
        stays[detour.workload].append(_code(detour.machine))
    yield from (f"- Detour: {_code(name)} passes through {', '.join(found)}." for name, found in stays.items())


def _nothing_to_do(plan: Plan) -> Iterator[str]:
    what = "The plan has no waves" if plan.succeeded else f"There is no plan ({plan.status})"
    yield f"**{what}, so there is nothing to carry out.**"
    yield "\n".join(f"- {_code(cause.rule)}: {_code(cause.message)}" for cause in plan.conflict)
    if plan.remedies:
        yield "Any one of these gives a plan:"
        yield "\n".join(f"- {_code(remedy.message)}" for remedy in plan.remedies)


def _overview(fleet: Fleet, plan: Plan, waves: int) -> Iterator[str]:
    changes = totals_in_words(fleet, plan)
    summary = f"{changes}, in {counted(waves, 'wave')}." if changes else "no changes."
    yield f"**The plan is {plan.status}:** {summary}"
    if plan.goals:
        yield "\n".join(_goals(plan))
    if plan.cost and (plan.cost.monthly.before or plan.cost.monthly.after):
        before, after = amount_of_money(plan.cost.monthly.before), amount_of_money(plan.cost.monthly.after)
        yield f"Cost a month: {before} before, {after} after."


def _blocks(fleet: Fleet, plan: Plan) -> Iterator[str]:
    yield "# Rollout runbook"
    if plan.waves is None:
        yield from _nothing_to_do(plan)
        return
    yield from _overview(fleet, plan, len(plan.waves))
    if cautions := "\n".join(_cautions(plan)):
        yield from ("## Before you begin", cautions)
    if plan.waves:
        yield "## Waves"
        yield (
            "A wave's actions may run at once, in any order. Begin the next wave only when every start is ready and "
            "every stop is complete. After wave N, record it with `fleetplan apply FLEET PLAN --through-wave N`."
        )
    for position, wave in enumerate(plan.waves, start=1):
        yield from _wave(plan, position, wave)


def runbook(fleet: Fleet, plan: Plan) -> str:
    """Return every step of a plan's rollout, as Markdown.

    Args:
        fleet: The fleet that the plan was made for.
        plan: The plan. One with no waves gives a page that says why there is nothing to do.
    """
    return "\n\n".join(filter(None, _blocks(fleet, plan))) + "\n"
