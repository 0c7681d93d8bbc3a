"""Free-form names that differ so little that they are probably one, such as the zones `EU-A` and `eu-a`."""

from collections.abc import Iterator
from itertools import chain
from unicodedata import normalize

from fleetplan.fleet.validate.survey import FIELD_DOMAINS, Survey
from fleetplan_models.errors import Diagnostic

# What a name is of, the name, and the section, key and field that give it.
Use = tuple[str, str, str, str, str]


def _hardware_uses(survey: Survey) -> Iterator[Use]:
    for section, key, entry in survey.hardware:
        fields = vars(entry)
        for field in (*FIELD_DOMAINS, "arch", "sovereign_group"):
            if fields[field]:
                yield field, fields[field], section, key, field
        for tag in entry.mesh_tags:
            yield "tag", tag, section, key, "mesh_tags"
        if "rack" in entry.labels:
            yield "rack", entry.labels["rack"], section, key, "labels.rack"


def _workload_uses(survey: Survey) -> Iterator[Use]:
    for key, workload in survey.workloads.items():
        if workload.service:
            yield "service", workload.service, "workloads", key, "service"
        if workload.category:
            yield "category", workload.category, "workloads", key, "category"


def lookalikes(survey: Survey) -> Iterator[Diagnostic]:
    seen: set[tuple[str, str]] = set()
    first: dict[tuple[str, str], str] = {}
    for noun, name, section, key, field in chain(_hardware_uses(survey), _workload_uses(survey)):
        if (noun, name) in seen:
            continue
        seen.add((noun, name))
        other = first.setdefault((noun, normalize("NFKC", name).casefold().strip(" .")), name)
        if other != name:
            message = f"{name!a} and {other!a} count as two; if they are one {noun}, spell them alike"
            yield survey.at(section, key, field, message)
