"""The answer to an admission: where the replicas go, or what blocks them on each machine."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.console import RenderableType

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.views.tables.explanations import new_replicas
from fleetplan.views.terminal.conflict import conflict_view, remedies_view
from fleetplan.views.terminal.explanation import verdicts_view
from fleetplan.views.terminal.plan import plan_view
from fleetplan.views.terminal.widgets import Part, line, listing, more, paragraphs, section
from fleetplan_models.admission import Admission
from fleetplan_models.fleet import Fleet
from fleetplan_models.text import repeated, with_devices
from fleetplan_models.words import counted, listed

_MOST_ROWS = 40


def _starts(admission: Admission) -> list[Sequence[Part]]:
    rows: list[Sequence[Part]] = []
    for workload in dict.fromkeys([*admission.companions, admission.workload]):
        for replica, times in Counter(new_replicas(admission, workload)).items():
            place = f"on {with_devices(replica.machine, replica.devices)}"
            rows.append((("+ start", "green"), (workload, "bold"), repeated(place, times)))
    return rows


def _placed(admission: Admission) -> RenderableType | None:
    buys: list[Sequence[Part]] = [
        (("+ buy", "green"), (new.name, "bold"), ", ".join(filter(None, (new.instance_type, new.zone, new.market))))
        for new in admission.buy
    ]
    rows = buys + _starts(admission)
    return section("Changes", listing(rows[:_MOST_ROWS]), *more(len(rows) - _MOST_ROWS, "change")) if rows else None


def _verdict(admission: Admission) -> RenderableType:
    if not admission.admitted:
        return line(("Refused: ", "bold red"), admission.reason or admission.workload)
    if not admission.machines:
        return line(("Admitted: ", "bold green"), f"{admission.workload} lacks no replica.")
    return line(("Admitted: ", "bold green"), f"{counted(len(admission.machines), 'replica')} of {admission.workload}.")


def _moves_may_help(admission: Admission, fleet: Fleet) -> bool:
    """Whether some machine is blocked only by what runs on it, and something runs that could move."""
    if not any(workload.running for workload in fleet.workloads):
        return False
    return any(all(found.retry == "on-change" for found in verdicts) for verdicts in admission.candidates.values())


def _advice(admission: Admission, fleet: Fleet, buying: bool) -> RenderableType | None:
    """Name the flags not yet tried that could turn the refusal."""
    flags = []
    if admission.plan is None and _moves_may_help(admission, fleet):
        flags.append("--solve looks for moves that make room")
    if not buying and resolve_fleet(fleet).offers:
        flags.append("--buy allows new machines")
    return line("; ".join(flags), ".", style="dim") if flags else None


def admission_view(admission: Admission, fleet: Fleet, *, buying: bool = False) -> RenderableType:
    """Lay out one admission. `buying` says whether `--buy` was given."""
    plan = admission.plan
    if admission.admitted:
        changes = _placed(admission) if plan is None else plan_view(fleet, plan)
        return paragraphs(changes, _verdict(admission))
    views: list[RenderableType | None] = []
    if admission.summary:
        views.append(line((f"{admission.workload} asks: ", "bold"), admission.summary))
    views.append(verdicts_view(admission.candidates))
    if plan is not None:
        views += [conflict_view(plan), remedies_view(plan)]
    return paragraphs(*views, _advice(admission, fleet, buying), _verdict(admission))


def batch_view(admissions: Mapping[str, Admission], fleet: Fleet, *, buying: bool = False) -> RenderableType:
    """Lay out each admission of a batch, and one verdict for all."""
    views = (section(name, admission_view(each, fleet, buying=buying)) for name, each in admissions.items())
    total = counted(len(admissions), "workload")
    if refused := [name for name, each in admissions.items() if not each.admitted]:
        return paragraphs(*views, line(("Refused: ", "bold red"), f"{len(refused):,} of {total}: {listed(refused)}."))
    return paragraphs(*views, line(("Admitted: ", "bold green"), f"all {total}."))
