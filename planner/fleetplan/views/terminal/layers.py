"""A workload's folded constraints, with the layer that set or dropped each key."""

from rich.console import RenderableType

from fleetplan.views.terminal.widgets import line, paragraphs, section, table
from fleetplan_models.constraints import Compatibility
from fleetplan_models.words import counted, listed

_NAMES_SHOWN = 40
_HOW = {"overridden": "overridden by", "cleared": "cleared by", "replaced": "replaced by the other language in"}


def _compatible(names: tuple[str, ...], noun: str) -> RenderableType:
    if not names:
        return line(f"No {noun} is compatible.", style="bold yellow")
    return section(counted(len(names), f"compatible {noun}"), line(listed(names, _NAMES_SHOWN)))


def compatibility_view(found: Compatibility) -> RenderableType:
    """Lay out the constraints that hold, those that were dropped, and what passes."""
    kept = [((f"{key}={value}", "green"), f"set by {found.set_by[key]}") for key, value in found.constraints.items()]
    dropped = [
        ((f"{gone.key}={gone.value}", "dim"), f"set by {gone.set_by}, {_HOW[gone.how]} {gone.dropped_by}")
        for gone in found.dropped
    ]
    return paragraphs(
        section(f"{found.workload}: {found.kind} constraints", table(["", ""], kept) if kept else line("none")),
        section("Dropped", table(["", ""], dropped)) if dropped else None,
        _compatible(found.machines, "machine"),
        _compatible(found.instance_types, "instance type") if found.instance_types else None,
    )
