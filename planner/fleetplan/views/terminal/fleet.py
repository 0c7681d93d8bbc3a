"""A fleet in one line."""

from rich.text import Text

from fleetplan.views.tables.fleets import fleet_summary
from fleetplan.views.terminal.widgets import line
from fleetplan_models.fleet import Fleet
from fleetplan_models.words import counted


def validation_view(fleet: Fleet, warnings: int) -> Text:
    """Say that a fleet is valid, and how large it is."""
    verdict = ("Valid: ", "bold green")
    if warnings:
        verdict = (f"Valid, with {counted(warnings, 'warning')}: ", "bold yellow")
    return line(verdict, fleet_summary(fleet), ".")
