"""`fleetplan init`."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from fleetplan.cli.options import Json
from fleetplan.cli.output import answer
from fleetplan_models.errors import Diagnostic, InputError


def _create(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(Diagnostic(file=str(path), message="already exists, and is left as it is")) from None
    try:
        path.write_text(text, encoding="utf-8")
    except BaseException:
        path.unlink()
        raise


def command(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A new .toml file, or a folder for it.")] = Path(
        "fleet.toml"
    ),
    as_json: Json = False,
) -> None:
    """Write a commented starter fleet."""
    from fleetplan.views.terminal.widgets import line

    if path.is_dir() or not path.suffix:
        path /= "fleet.toml"
    if path.suffix.lower() != ".toml":
        raise InputError(Diagnostic(file=str(path), message="should end in .toml, since the starter has comments"))
    _create(path, files("fleetplan.cli").joinpath("starter.toml").read_text(encoding="utf-8"))
    next_step = (f"fleetplan plan {shlex.quote(str(path))}", "bold")
    answer({"out": str(path)}, lambda: line(f"Wrote {path}. Edit it, then run: ", next_step), as_json=as_json)
