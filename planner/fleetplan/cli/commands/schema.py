"""`fleetplan schema`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from fleetplan.cli.options import Json, writable
from fleetplan.cli.output import print_json, tell

Kind = Literal["fleet", "plan", "scenario", "forecast", "state"]


def command(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help="fleet, plan, scenario, forecast or state.")] = "fleet",
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", callback=writable, help="Save it instead of printing it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a JSON Schema, for editors."""
    from fleetplan.fleet.formats.write import write_atomically
    from fleetplan.views.schema import json_schema
    from fleetplan_models.base import Model
    from fleetplan_models.fleet import Fleet
    from fleetplan_models.forecast_file import ForecastFile
    from fleetplan_models.plan import Plan
    from fleetplan_models.scenario import ScenarioFile
    from fleetplan_models.state import State

    models: dict[Kind, type[Model]] = {
        "fleet": Fleet,
        "plan": Plan,
        "scenario": ScenarioFile,
        "forecast": ForecastFile,
        "state": State,
    }
    text = json.dumps(json_schema(models[kind]), indent=2)
    if out is None:
        typer.echo(text)
        return
    write_atomically(out, text + "\n")
    tell(f"Saved {out}")
    if as_json:
        print_json({"out": str(out)})
