"""Answers go to standard output, and everything else to standard error."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

import typer
from pydantic_core import to_json

from fleetplan_models.errors import Diagnostic
from fleetplan_models.text import plain, plain_json
from fleetplan_models.words import counted

if TYPE_CHECKING:
    from rich.console import RenderableType

_COLOURS = {"error": "red", "warning": "yellow", "not carried": "yellow"}


def print_json(value: object) -> None:
    """Print one JSON value, leaving out the fields of models that are None."""
    text = to_json(value, exclude_none=True, indent=2 if sys.stdout.isatty() else None).decode()
    typer.echo(plain_json(text).encode())


def show(view: "RenderableType") -> None:
    """Draw a view on standard output."""
    from fleetplan.views.terminal.widgets import Printer

    Printer(sys.stdout).print(view)


def answer(value: object, view: "Callable[[], RenderableType]", *, as_json: bool) -> None:
    """Print a command's answer: its value for programs, or its view for people."""
    if as_json:
        print_json(value)
    else:
        show(view())


def tell(message: str) -> None:
    """Say something that is not the answer, such as where a file was saved."""
    typer.echo(plain(message), err=True)


def print_diagnostics(
    label: Literal["error", "warning", "note", "not carried"],
    diagnostics: Sequence[Diagnostic],
    limit: int | None = None,
) -> None:
    """Print one line each, up to a limit."""
    head = f"{label}:"
    if not os.environ.get("NO_COLOR"):
        # echo drops the colour where nobody is watching.
        head = typer.style(head, fg=_COLOURS.get(label), bold=True)
    lines = [f"{head} {plain(found)}\n" for found in diagnostics[:limit]]
    if hidden := len(diagnostics) - len(lines):
        lines.append(f"and {counted(hidden, f'more {label}')}; `fleetplan validate` lists them all\n")
    typer.echo("".join(lines), err=True, nl=False)
