"""`fleetplan admit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Constraints, Env, FleetPath, Group, Json, NoState, Out, Plugins, ProviderConstraints
from fleetplan.cli.output import answer
from fleetplan.cli.plans import plan_status, save_plan
from fleetplan.cli.search import SearchFlags
from fleetplan.cli.status import Status
from fleetplan_models.errors import Diagnostic, InputError

if TYPE_CHECKING:
    from fleetplan_models.admission import Admission
    from fleetplan_models.fleet import Fleet


def _refuse_search_flags(search: SearchFlags, out: Path | None) -> None:
    given = {
        "--max-moves": search.max_moves is not None,
        "--workers": search.workers,
        "--max-parallel": search.max_parallel,
        "--seed": search.seed,
        "--repeatable": search.repeatable,
        "--out": out,
    }
    message = "steers the planner, so it needs --solve"
    if errors := [Diagnostic(field=flag, message=message) for flag, value in given.items() if value]:
        raise InputError(*errors)


def _status(found: "Admission") -> Status:
    if found.admitted:
        return Status.DONE
    return Status.NO if found.plan is None else plan_status(found.plan)


def _admit_batch(fleet: "Fleet", workloads: list[str], as_json: bool, **request: Any) -> Status:
    from fleetplan.solve.admission.batch import admit_batch
    from fleetplan.views.terminal.admission import batch_view

    found = admit_batch(fleet, workloads, **request)
    admitted = all(each.admitted for each in found.values())
    value = {"status": "admitted" if admitted else "refused", "admissions": found}
    answer(value, lambda: batch_view(found, fleet, buying=request["buy"]), as_json=as_json)
    return Status.DONE if admitted else Status.NO


def command(
    fleet_path: FleetPath,
    workloads: Annotated[list[str], typer.Argument(metavar="WORKLOAD...", help="One workload, or a batch of them.")],
    group: Group = None,
    buy: Annotated[bool, typer.Option("--buy", help="If no machine will do, name the cheapest offer.")] = False,
    solve: Annotated[bool, typer.Option("--solve", help="On a refusal, plan the fewest moves that make room.")] = False,
    order: Annotated[
        Literal["given", "priority"], typer.Option("--order", help="The order in which a batch is admitted.")
    ] = "given",
    constraints: Constraints = None,
    provider_constraints: ProviderConstraints = None,
    *,
    search: SearchFlags,
    out: Out = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Place a workload's missing replicas by first fit."""
    from fleetplan.solve.admission.admit import admit
    from fleetplan.views.terminal.admission import admission_view

    if not solve:
        _refuse_search_flags(search, out)
    elif len(workloads) > 1:
        raise InputError(Diagnostic(field="--solve", message="takes one workload; `fleetplan plan` places several"))
    fleet = open_fleet(fleet_path, env, no_state, plugins)
    request: dict[str, Any] = {"constraints": constraints, "provider_constraints": provider_constraints}
    request |= {"group": group, "buy": buy}
    if len(workloads) > 1:
        raise typer.Exit(_admit_batch(fleet, workloads, as_json, order=order, **request))
    found = admit(fleet, workloads[0], **request)
    if solve and (out or not found.admitted):
        from fleetplan.operations.room.make_room import make_room

        with search.watched() as keywords:
            found = make_room(fleet, workloads[0], **request, **keywords)
    saved = found.plan is None or save_plan(found.plan, out)
    answer(found, lambda: admission_view(found, fleet, buying=buy), as_json=as_json)
    raise typer.Exit(_status(found) if saved else Status.BAD_INPUT)
