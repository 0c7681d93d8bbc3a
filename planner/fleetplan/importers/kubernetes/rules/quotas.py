"""ResourceQuotas as `quotas`."""

import math
from collections.abc import Iterator

from fleetplan.importers.kubernetes.labels import NAMESPACE
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.quantities import NATIVE_NAMES, spelled, whole_units
from fleetplan.importers.kubernetes.reading.cluster import Cluster, Entry
from fleetplan.importers.kubernetes.schema.cluster import ResourceQuota
from fleetplan_models.limits import MAX_GPUS, MAX_QUANTITY
from fleetplan_models.policy import Quota
from fleetplan_models.quantities import Quantity


def _requests(entry: Entry[ResourceQuota], machines: Machines) -> dict[str, Quantity]:
    requests = {}
    for key, amount in entry.body.spec.hard.items():
        name = "pods" if key == "count/pods" else key.removeprefix("requests.")
        native = "gpu" if name in machines.gpus else NATIVE_NAMES.get(name, name)
        units = min(whole_units(name, amount, math.floor), MAX_QUANTITY)
        if key.startswith("limits.") or (native == "gpu" and units > MAX_GPUS):
            entry.site.lose("spec.hard", f"the quota on {key} is not carried over")
        elif native in ("cpu", "memory", "gpu", *machines.resources):
            requests[native] = spelled(name, units)
    return requests


def quotas_of(cluster: Cluster, namespaces: set[str], machines: Machines) -> Iterator[Quota]:
    """Yield the quotas on what pods request.

    Args:
        cluster: The input.
        namespaces: Those that have workloads.
        machines: What they run on, which decides the resources that are known.
    """
    for entry in cluster.of("ResourceQuota", ResourceQuota).values():
        if entry.namespace not in namespaces:
            continue
        if entry.body.spec.scopes or entry.body.spec.scope_selector:
            entry.site.lose("spec", "a quota with a scope is not carried over")
        elif requests := _requests(entry, machines):
            fields = {"name": f"{entry.namespace}/{entry.name}", "selector": {"labels": {NAMESPACE: entry.namespace}}}
            yield entry.site.build(Quota, fields | {"requests": requests})
