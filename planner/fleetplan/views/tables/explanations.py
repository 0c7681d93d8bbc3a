"""Why a workload fits or does not, and why a plan does what it does."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from fleetplan_models.admission import Admission
from fleetplan_models.conflict import Cause
from fleetplan_models.explanation import Explanation, PlanExplanation, Room
from fleetplan_models.tabular.columns import Column, columns, details
from fleetplan_models.tabular.table import Table
from fleetplan_models.verdicts import Verdict

Verdicts = Mapping[str, Sequence[Verdict]]


def _verdict_rows(places: Verdicts) -> Iterator[tuple[object, ...]]:
    for name, found in places.items():
        if not found:
            yield name, "fits", None, None, None, None, None, None
        for each in found:
            held_by = ", ".join(each.held_by) or None
            yield name, "blocked", each.rule, each.reason, each.retry, held_by, each.resource, each.shortfall


def _verdicts(title: str, noun: str, places: Verdicts) -> Table:
    """One row for each rule that blocks a place, and one for each place that fits."""
    heads = [
        Column(noun),
        *columns(verdict="state", rule="text", reason="text", retry="text"),
        *details(held_by="text", resource="text", shortfall="count"),
    ]
    return Table(title, heads, _verdict_rows(places))


def _on_machines(answer: Explanation | Admission) -> Verdicts:
    return answer.machines if isinstance(answer, Explanation) else answer.candidates


def machines(answer: Explanation | Admission) -> Table:
    """What blocks a replica on each machine."""
    return _verdicts("Machines", "machine", _on_machines(answer))


def offers(explanation: Explanation) -> Table:
    """What blocks a replica on each offer."""
    return _verdicts("On offer", "offer", explanation.offers)


def rules(answer: Explanation | Admission) -> Table:
    """How many machines each rule blocks, and on how many it is the only one."""
    blocking = [dict.fromkeys(verdict.rule for verdict in found) for found in _on_machines(answer).values()]
    blocked = Counter(rule for found in blocking for rule in found)
    alone = Counter(rule for found in blocking if len(found) == 1 for rule in found)
    rows = ((rule, count, alone[rule]) for rule, count in blocked.most_common())
    return Table("Machines blocked, by rule", columns(rule="text", machines="count", by_it_alone="count"), rows)


class NewReplica(NamedTuple):
    """One replica that an admission places."""

    workload: str
    machine: str
    devices: tuple[int, ...]


def new_replicas(admission: Admission, workload: str) -> list[NewReplica]:
    """Return the new replicas of the admitted workload, or of one of its companions."""
    placed = {admission.workload: admission.machines, **admission.companions}[workload]
    devices = admission.gpu_devices.get(workload) or [()] * len(placed)
    return [NewReplica(workload, machine, held) for machine, held in zip(placed, devices, strict=True)]


def admitted(admission: Admission) -> Table:
    """One row for each new replica."""
    rows = (
        (replica.workload, replica.machine)
        for workload in dict.fromkeys([admission.workload, *admission.companions])
        for replica in new_replicas(admission, workload)
    )
    return Table("New replicas", columns(workload="text", machine="text"), rows)


def moved(explanation: PlanExplanation) -> Table:
    """One row for each replica that leaves its machine."""
    rows = ((each.workload, each.machine, each.to, each.cause, each.reason) for each in explanation.moved)
    return Table("Why replicas leave", [*map(Column, ("workload", "from", "to", "cause", "reason"))], rows)


def kept(explanation: PlanExplanation) -> Table:
    """One row for each machine that stays on."""
    rows = ((each.machine, each.cause, each.reason) for each in explanation.kept)
    return Table("Why machines stay on", columns(machine="text", cause="text", reason="text"), rows)


def _limited_by(causes: Sequence[Cause]) -> str | None:
    return "; ".join(cause.message for cause in causes) or None


def room(found: Room) -> Table:
    """One row for now, and one for after repacking."""
    heads = columns(case="text", more_replicas="count", exact="flag", moves="count", limited_by="text")
    rows = [
        ("now", found.now, found.counted_all, 0, _limited_by(found.binds_now)),
        ("repacked", found.repacked, found.repacked == found.at_most, found.moves, _limited_by(found.binds_repacked)),
    ]
    return Table("Room", heads, rows)
