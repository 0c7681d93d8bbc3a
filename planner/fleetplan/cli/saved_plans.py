"""Open a saved plan beside its fleet, be it new, under way or stale."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from fleetplan.cli.output import answer
from fleetplan.cli.status import Status

if TYPE_CHECKING:
    from fleetplan.operations.apply.progress import PlanProgress, Refusal
    from fleetplan.operations.load import Sources
    from fleetplan_models.verdicts import Violation


def open_plan(sources: "Sources", path: Path) -> "PlanProgress":
    """Read a plan, and find how far it has come. A partial one is taken as it is."""
    from fleetplan.fleet.documents.plans import read_plan
    from fleetplan.operations.apply.progress import progress_of

    return progress_of(sources, read_plan(path), allow_partial=True)


def as_violations(refusal: "Refusal | None") -> "list[Violation]":
    """Return the rules that a refused plan breaks or, if it breaks none, why it is refused."""
    from fleetplan_models.verdicts import Violation

    if refusal is None:
        return []
    return list(refusal.violations) or [Violation(rule="state", message=refusal.reason)]


def refuse(progress: "PlanProgress", violations: "Sequence[Violation]", as_json: bool) -> NoReturn:
    """Print why a plan does not hold, and exit."""
    from fleetplan.views.terminal.violations import violations_view

    answer(
        {"violations": violations}, lambda: violations_view(progress.plan, violations, progress.fleet), as_json=as_json
    )
    raise typer.Exit(Status.NO)


def refuse_if_broken(progress: "PlanProgress", as_json: bool) -> None:
    """Exit unless a plan, or what is left of one that is under way, holds for the fleet as it stands."""
    from fleetplan.operations.plan.assemble import violations_of

    if progress.is_under_way:
        violations = as_violations(progress.refusal)
    else:
        violations = violations_of(progress.fleet, progress.plan) if progress.plan.placement else []
    if violations:
        refuse(progress, violations, as_json)
