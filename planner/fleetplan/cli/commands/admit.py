"""`fleetplan admit`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fleetplan.cli.clock import started
from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import (
    Constraints,
    Env,
    FleetPath,
    Group,
    Json,
    MaxMoves,
    MaxParallel,
    NoState,
    Out,
    Plugins,
    ProviderConstraints,
    Repeatable,
    Seed,
    TimeLimit,
    Workers,
)
from fleetplan.cli.output import answer
from fleetplan.cli.plans import plan_status, save_plan
from fleetplan.cli.progress import live_progress
from fleetplan.cli.status import Status
from fleetplan_models.errors import Diagnostic, InputError

if TYPE_CHECKING:
    from fleetplan_models.admission import Admission
    from fleetplan_models.fleet import Fleet


def _refuse_search_flags(**given: object) -> None:
    message = "steers the planner, so it needs --solve"
    flags = [f"--{name.replace('_', '-')}" for name, value in given.items() if value is not None and value is not False]
    if flags:
        raise InputError(*(Diagnostic(field=flag, message=message) for flag in flags))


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
    max_moves: MaxMoves = None,
    time_limit: TimeLimit = None,
    seed: Seed = 0,
    workers: Workers = None,
    repeatable: Repeatable = False,
    max_parallel: MaxParallel = None,
    out: Out = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Place a workload's missing replicas by first fit."""
    from fleetplan.solve.admission.admit import admit
    from fleetplan.views.terminal.admission import admission_view

    steering: dict[str, Any] = {"max_moves": max_moves, "workers": workers, "max_parallel": max_parallel}
    if not solve:
        _refuse_search_flags(**steering, seed=seed or None, repeatable=repeatable, out=out)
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

        with live_progress() as on_progress:
            found = make_room(
                fleet,
                workloads[0],
                **request,
                **steering,
                time_limit=time_limit,
                seed=seed,
                repeatable=repeatable,
                on_progress=on_progress,
                started=started(),
            )
    saved = found.plan is None or save_plan(found.plan, out)
    answer(found, lambda: admission_view(found, fleet, buying=buy), as_json=as_json)
    raise typer.Exit(_status(found) if saved else Status.BAD_INPUT)
