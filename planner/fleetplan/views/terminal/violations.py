"""What `verify` found."""

from collections import defaultdict
from collections.abc import Sequence

from rich.console import RenderableType

from fleetplan.fleet.state.basis import basis_of
from fleetplan.views.terminal.widgets import line, more, paragraphs, section
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.verdicts import Violation
from fleetplan_models.words import counted

_SHOWN_PER_RULE = 20
_STALE = "The fleet or its state has changed since this plan was made, as it does when a plan is applied. Plan again."


def violations_view(plan: Plan, violations: Sequence[Violation], fleet: Fleet | None = None) -> RenderableType:
    """List violations by rule. Given the fleet, also say if the plan is stale."""
    if not violations:
        checked = (
            "the end state keeps every rule. It has no waves, so no rollout was checked."
            if plan.waves is None
            else f"the end state and {counted(sum(map(bool, plan.waves)), 'wave')} keep every rule."
        )
        return line(("The plan holds: ", "bold green"), checked)
    messages = defaultdict(list)
    for violation in violations:
        messages[violation.rule].append(violation.message)
    is_stale = fleet is not None and plan.basis not in (None, basis_of(fleet))
    return paragraphs(
        *(
            section(rule, *map(line, found[:_SHOWN_PER_RULE]), *more(len(found) - _SHOWN_PER_RULE, "violation"))
            for rule, found in messages.items()
        ),
        line(_STALE, style="yellow") if is_stale and "state" not in messages else None,
        line(("The plan is broken: ", "bold red"), counted(len(violations), "violation"), "."),
    )
