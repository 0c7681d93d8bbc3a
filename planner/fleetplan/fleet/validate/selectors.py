"""Warnings for selectors and domains that match nothing."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from fleetplan.fleet.validate.survey import FIELD_DOMAINS, Survey
from fleetplan_models.errors import Diagnostic, Speller
from fleetplan_models.relations import Peer, Spread
from fleetplan_models.selectors import Expression, MachineSelector, WorkloadSelector
from fleetplan_models.workload import Workload

_NOUNS = {
    "regions": "region",
    "zones": "zone",
    "providers": "provider",
    "gpu_models": "GPU model",
    "mesh_tags": "tag",
    "labels": "label",
    "requires_taint": "taint or tag",
}


def _offered(survey: Survey) -> dict[str, set[str]]:
    """Return the values that some machine or type has, for each axis of a machine selector."""
    values: dict[str, set[str]] = {axis: set() for axis in _NOUNS}
    for _, _, entry in survey.hardware:
        for over in FIELD_DOMAINS:
            values[f"{over}s"].update(survey.domains(entry, over))
        if entry.gpus and entry.gpus.model:
            values["gpu_models"].add(entry.gpus.model)
        values["mesh_tags"].update(entry.mesh_tags)
        values["labels"].update(f"{key}={value}" for key, value in entry.labels.items())
        values["requires_taint"].update(entry.taints, entry.mesh_tags)
    spot_labels = [label for kind in survey.fleet.instance_types for label in kind.spot_labels.items()]
    values["labels"].update(f"{key}={value}" for key, value in (*survey.pool_labels, *spot_labels))
    values["requires_taint"].update(taint for pool in survey.fleet.pools for taint in pool.taints)
    return values


def _asked(selector: MachineSelector, axis: str) -> list[str]:
    value = getattr(selector, axis, None) or ()
    if isinstance(value, dict):
        return [f"{key}={text}" for key, text in value.items()]
    return [value] if isinstance(value, str) else list(value)


def unmatched_machines(survey: Survey) -> Iterator[Diagnostic]:
    offered = _offered(survey)
    speller = cache(lambda axis: Speller(offered[axis]))
    for key, workload in survey.workloads.items() if survey.hardware else ():
        if not workload.prefer and not workload.required.model_fields_set:
            continue
        places: dict[str, MachineSelector] = {f"prefer[{n}]": entry for n, entry in enumerate(workload.prefer)}
        for field, selector in ({"required": workload.required} | places).items():
            for axis in filter(selector.model_fields_set.__contains__, _NOUNS):
                for value in _asked(selector, axis):
                    if value not in offered[axis]:
                        message = f"no machine or instance type has the {_NOUNS[axis]} {value!r}"
                        yield survey.at("workloads", key, f"{field}.{axis}", message + speller(axis).hint(value))


def _relations(workload: Workload) -> Iterator[tuple[str, Spread | Peer]]:
    for field in ("spread", "colocate_with", "separate_from"):
        for position, relation in enumerate(getattr(workload, field)):
            yield f"{field}[{position}]", relation


def unmatched_workloads(survey: Survey) -> Iterator[Diagnostic]:
    workloads = survey.fleet.workloads
    holders: dict[tuple[str, str], set[int]] = defaultdict(set)
    for index, workload in enumerate(workloads):
        for label in workload.labels.items():
            holders[label].add(index)

    @cache
    def takes_any(labels: tuple[tuple[str, str], ...], match: tuple[Expression, ...]) -> bool:
        pools = [holders[label] for label in labels]
        pools += [{i for v in test.values for i in holders[test.key, v]} for test in match if test.operator == "In"]
        return any(
            all(index in pool for pool in pools)
            and all(test.accepts(workloads[index].labels.get(test.key)) for test in match)
            for index in (min(pools, key=len) if pools else range(len(workloads)))
        )

    for section, key, field, selector in _workload_selectors(survey):
        if not takes_any(tuple(selector.labels.items()), selector.match):
            yield survey.at(section, key, f"{field}.selector", f"{selector} matches no workload")


def _workload_selectors(survey: Survey) -> Iterator[tuple[str, str, str, WorkloadSelector]]:
    for key, workload in survey.workloads.items():
        for field, relation in _relations(workload):
            if relation.selector:
                yield "workloads", key, field, relation.selector
    for position, quota in enumerate(survey.fleet.policy.quotas):
        yield "policy", "quotas", str(position), quota.selector


def _domain_keys(survey: Survey) -> Iterator[tuple[str, str, str, str]]:
    for key, workload in survey.workloads.items():
        for field, relation in _relations(workload):
            yield "workloads", key, f"{field}.over", relation.over
    for position, flow in enumerate(survey.fleet.traffic):
        yield "traffic", str(position), "over", flow.over


def unknown_domains(survey: Survey) -> Iterator[Diagnostic]:
    keys = {"machine", *(label for _, _, entry in survey.hardware for label in entry.labels)}
    keys |= {key for key, _ in survey.pool_labels}
    keys -= set(FIELD_DOMAINS)
    for over in FIELD_DOMAINS:
        if any(survey.domains(entry, over) for _, _, entry in survey.hardware):
            keys.add(over)
    speller = Speller(keys)
    for section, key, field, over in _domain_keys(survey) if survey.hardware else ():
        if over not in keys:
            yield survey.at(section, key, field, f"no machine or instance type has a {over!r}{speller.hint(over)}")
