"""`fleetplan validate`."""

from typing import Annotated

import typer

from fleetplan.cli.fleets import load_fleet
from fleetplan.cli.options import Env, FleetPath, Json, NoState, Plugins
from fleetplan.cli.output import answer, print_diagnostics
from fleetplan_models.errors import InputError


def command(
    fleet_path: FleetPath,
    strict: Annotated[bool, typer.Option("--strict", help="Treat warnings as errors.")] = False,
    env: Env = None,
    no_state: NoState = False,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Check a fleet, and list every mistake."""
    from fleetplan.views.terminal.fleet import validation_view
    from fleetplan_models.validation import Validation

    fleet, warnings = load_fleet(fleet_path, env, no_state, plugins, lint=True)
    if strict and warnings:
        raise InputError(*warnings)
    print_diagnostics("warning", warnings)
    answer(Validation(warnings=tuple(warnings)), lambda: validation_view(fleet, len(warnings)), as_json=as_json)
