"""Save and show a plan, and give its exit status, the same way in every command that makes one."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from fleetplan.cli.faults import describe_os_error
from fleetplan.cli.output import answer, print_diagnostics, tell
from fleetplan.cli.status import Status
from fleetplan_models.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from fleetplan_models.fleet import Fleet
    from fleetplan_models.plan import Plan


def plan_status(plan: "Plan") -> Status:
    """Return the exit status that a plan gives."""
    if plan.succeeded:
        return Status.DONE
    return Status.OUT_OF_TIME if plan.status == "unknown" else Status.NO


def save_files(writers: Mapping[Path | None, Callable[[Path], None]]) -> bool:
    """Write each file that was asked for, and say so. Return False if any failed, having named the cause."""
    saved = True
    for path, write in writers.items():
        if path is None:
            continue
        try:
            write(path)
        except (OSError, InputError) as error:
            print_diagnostics("error", error.errors if isinstance(error, InputError) else [describe_os_error(error)])
            saved = False
        else:
            tell(f"Saved {path}")
    return saved


def rescue_plan(plan: "Plan") -> None:
    """Keep a plan whose file could not be written: in the temporary folder or, failing that, on standard error."""
    import tempfile

    from fleetplan.fleet.documents.plans import write_plan

    try:
        path = Path(tempfile.mkdtemp(prefix="fleetplan-")) / "plan.json"
        write_plan(plan, path)
    except (OSError, InputError):
        tell(f"The plan could not be saved anywhere, so here it is: {plan.to_json()}")
    else:
        tell(f"The plan was saved in {path} instead.")


def save_plan(plan: "Plan", out: Path | None) -> bool:
    """Save a plan if `out` is given. Return False if that failed, having kept it elsewhere."""
    from fleetplan.fleet.documents.plans import write_plan

    saved = save_files({out: lambda path: write_plan(plan, path)})
    if not saved:
        rescue_plan(plan)
    return saved


def deliver_plan(
    fleet: "Fleet",
    plan: "Plan",
    *,
    as_json: bool,
    out: Path | None = None,
    value: object = None,
    view: "Callable[[], RenderableType] | None" = None,
) -> Status:
    """Save the plan, then print it, so that a closed pipe cannot lose it. Return the exit status.

    A command whose answer is more than the plan passes its own JSON `value` and its own `view`.
    """

    def diff() -> "RenderableType":
        from fleetplan.views.terminal.plan import plan_view

        return plan_view(fleet, plan)

    saved = save_plan(plan, out)
    answer(plan if value is None else value, view or diff, as_json=as_json)
    return plan_status(plan) if saved else Status.BAD_INPUT
