"""`fleetplan frontier`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetplan.cli.fleets import open_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, Plugins, split_commas, writable
from fleetplan.cli.output import answer
from fleetplan.cli.plans import deliver_plan, save_files
from fleetplan.cli.search import SearchFlags
from fleetplan.cli.status import Status
from fleetplan_models.errors import Diagnostic, InputError

if TYPE_CHECKING:
    from fleetplan_models.frontier import Frontier


def _caps(text: str | None) -> list[int] | None:
    words = split_commas(text)
    if text is not None and not (words and all(word.isdecimal() and len(word) < 10 for word in words)):
        raise InputError(Diagnostic(field="--moves", message=f"{text!r} should be whole numbers, as in 5,10,50"))
    return [int(word) for word in words] or None


def _writable_folder(context: typer.Context, folder: Path | None) -> Path | None:
    if folder is not None and folder.exists() and not folder.is_dir():
        raise InputError(Diagnostic(file=str(folder), message="is a file, but each row needs its own; name a folder"))
    if folder is not None:
        rows = {folder / "moves-0.json", *folder.glob("moves-*.json")} if folder.exists() else {folder}
        for row in rows:
            writable(context, row)
    return folder


def _save_rows(found: "Frontier", folder: Path | None) -> bool:
    from fleetplan.fleet.documents.plans import write_plan

    if folder is None:
        return True
    folder.mkdir(exist_ok=True)
    return save_files({folder / f"moves-{row.moves}.json": partial(write_plan, row.plan) for row in found.rows})


def command(
    fleet_path: FleetPath,
    moves: Annotated[str | None, typer.Option("--moves", metavar="A,B", help="The caps on moves to try.")] = None,
    *,
    search: SearchFlags,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FOLDER", callback=_writable_folder, help="Save each row as moves-N.json."),
    ] = None,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Show what each number of moves would save."""
    from fleetplan.operations.frontier import frontier
    from fleetplan.views.terminal.frontier import frontier_view

    caps = _caps(moves)
    fleet = open_fleet(fleet_path, env, no_state, plugins)
    with search.watched() as keywords:
        found = frontier(fleet, moves=caps, **keywords)
    if found.failure is not None:
        raise typer.Exit(deliver_plan(fleet, found.failure, as_json=as_json, value=found))
    saved = _save_rows(found, out)
    answer(found, lambda: frontier_view(found), as_json=as_json)
    raise typer.Exit(Status.DONE if saved else Status.BAD_INPUT)
