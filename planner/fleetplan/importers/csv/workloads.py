"""One row of a workload inventory."""

import re
from collections.abc import Mapping
from typing import Any

from fleetplan.fleet.formats.hardware_columns import given
from fleetplan.fleet.formats.headings import synonyms
from fleetplan.fleet.formats.record import Record
from fleetplan.importers.csv import extras

COLUMNS = synonyms(
    name="",
    workload="workload name,app,app name,application,application name,deployment,job",
    service="service name",
    category="",
    archetype="",
    replicas="replica count,count,instances,copies",
    min_replicas="replicas min,min",
    max_replicas="replicas max,max",
    cpu="cpus,vcpu,vcpus,cores,cpu cores,cpu request,cpu requests,requests cpu",
    memory="mem,ram,memory request,memory requests,requests memory",
    disk="storage,disk request,requests disk",
    gpu="gpus,gpu count,gpu request,requests gpu",
    constraints="",
    provider_constraints="",
    nodes="required nodes,pinned to",
    regions="region,required regions",
    zones="zone,required zones",
    providers="provider,required providers",
    gpu_models="gpu model",
    mesh_tags="tags,required tags",
    tolerates="tolerations",
    labels="",
    max_per_machine="max per host,max per node",
    spread="spread over",
    max_skew="",
    colocate_with="",
    separate_from="",
    host_ports="",
    running="running on,runs on,machine,machines,host,hosts,hostname,node,server",
    movable="",
    spot="",
    quorum="",
    essential="",
    priority="",
    value="",
    unready="",
    multi_arch="",
    move_cost="",
)
# In the order in which they are taken for the name.
NAMES: tuple[str, ...] = ("name", "workload", "service")
_REQUIRED = ("nodes", "regions", "zones", "providers", "mesh_tags", "tolerates")
_RANGE = re.compile(r"([0-9]{1,9}) ?(?:-|\u2013|\.\.|to) ?([0-9]{1,9})")


def _replicas(record: Record) -> Any:
    text = (record.text("replicas") or "").lower()
    bounds = given(min=record.number("min_replicas", whole=True), max=record.number("max_replicas", whole=True))
    if bounds and text:
        record.refuse(record.sheet.columns["replicas"][0], "is given together with min or max replicas; keep one")
    if span := _RANGE.fullmatch(text):
        return {"min": int(span[1]), "max": int(span[2])}
    return bounds or ("every" if text in ("every", "daemon") else record.number("replicas", whole=True))


def _per_machine(record: Record) -> Any:
    return "any" if extras.keyword(record, "max_per_machine") == "any" else record.number("max_per_machine", whole=True)


def _spot(record: Record) -> Any:
    return record.flag("spot") if (record.text("spot") or "").isalpha() else record.number("spot")


def _priority(record: Record) -> Any:
    text = record.text("priority") or ""
    return int(text) if re.fullmatch(r"-[0-9]{1,18}", text) else record.number("priority", whole=True)


def _spread(record: Record) -> list[dict[str, Any]] | None:
    skew, keys = record.number("max_skew", whole=True), record.words("spread")
    if skew is not None and not keys:
        record.refuse(record.sheet.columns["max_skew"][0], "needs a `spread` cell that says over what, such as zone")
    return [{"over": key, "max_skew": 1 if skew is None else skew} for key in keys] if keys else None


def workload_fields(record: Record, labels: Mapping[str, int], resources: Mapping[str, int]) -> dict[str, Any]:
    """Return the fields of a workload that a row fills in.

    Args:
        record: The row.
        labels: The position of each `label: KEY` column, by key.
        resources: The same for `resource: KEY`.
    """
    requests = given(
        cpu=record.cpu("cpu"), memory=record.size("memory"), disk=record.size("disk"), gpu=record.number("gpu")
    )
    # A model's name may hold spaces.
    models = [name.strip() for name in re.split("[,;|]", record.text("gpu_models") or "") if name.strip()]
    return given(
        **{column: record.text(column) for column in ("service", "category", "constraints", "provider_constraints")},
        **{
            column: record.words(column)
            for column in ("colocate_with", "separate_from", "host_ports", "running", "unready")
        },
        **{column: record.flag(column) for column in ("movable", "quorum", "essential", "multi_arch")},
        archetype=extras.keyword(record, "archetype"),
        replicas=_replicas(record),
        requests=requests | extras.resources(record, resources),
        required=given(**{column: record.words(column) for column in _REQUIRED}, gpu_models=models or None),
        labels=extras.labels(record, labels),
        max_per_machine=_per_machine(record),
        spread=_spread(record),
        spot=_spot(record),
        priority=_priority(record),
        value=record.number("value"),
        move_cost=record.number("move_cost", whole=True),
    )
