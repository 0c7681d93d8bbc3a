"""Totals past the stated limits, found by adding up and never by expanding."""

from collections.abc import Iterator

from fleetplan.fleet.validate.survey import Survey, markets
from fleetplan_models.errors import Diagnostic
from fleetplan_models.limits import MAX_DAEMON_REPLICAS, MAX_MACHINES, MAX_OFFERS, MAX_REPLICAS
from fleetplan_models.workload import Range, Workload


def _least_replicas(workload: Workload) -> int:
    count = workload.declared_replicas
    return 0 if count == "every" else count.min if isinstance(count, Range) else count


def _runs_everywhere(workload: Workload) -> bool:
    return workload.declared_replicas == "every" and not workload.required.model_fields_set - {"tolerates"}


def absurd_counts(survey: Survey) -> Iterator[Diagnostic]:
    fleet = survey.fleet
    machines = survey.machine_total if survey.machine_total <= MAX_MACHINES else 0
    offers = sum(markets(kind) * max(len(kind.sold_in), 1) for kind in fleet.instance_types)
    replicas = sum(max(_least_replicas(entry), len(entry.running)) for entry in fleet.workloads)
    daemons = machines * len(list(filter(_runs_everywhere, fleet.workloads)))
    for section, total, things, limit in (
        ("machines", survey.machine_total, "machines", MAX_MACHINES),
        ("instance_types", offers, "offers (types times zones times markets)", MAX_OFFERS),
        ("workloads", replicas, "replicas", MAX_REPLICAS),
        ("workloads", daemons, "replicas of daemons", MAX_DAEMON_REPLICAS),
    ):
        if total > limit:
            yield survey.at(section, "", "", f"{total:,} {things} in all is past the limit of {limit:,}")
