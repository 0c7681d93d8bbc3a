"""A fleet in one line."""

from rich.text import Text

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.terminal.widgets import line
from fleetplan_models.fleet import Fleet
from fleetplan_models.words import counted


def fleet_counts(fleet: Fleet) -> dict[str, int]:
    resolved = resolve_fleet(fleet)
    return {
        "machines": len(resolved.machines),
        "instance_types": len(resolved.spec.instance_types),
        "workloads": len(resolved.workloads),
        "running": sum(len(workload.running) for workload in fleet.workloads),
    }


def fleet_summary(fleet: Fleet) -> str:
    counts = fleet_counts(fleet)
    parts = [counted(counts["machines"], "machine")]
    if counts["instance_types"]:
        parts.append(counted(counts["instance_types"], "instance type"))
    parts += [counted(counts["workloads"], "workload"), f"{counted(counts['running'], 'replica')} running"]
    return ", ".join(parts)


def validation_view(fleet: Fleet, warnings: int) -> Text:
    verdict = (
        (f"Valid, with {counted(warnings, 'warning')}: ", "bold yellow") if warnings else ("Valid: ", "bold green")
    )
    return line(verdict, fleet_summary(fleet), ".")
