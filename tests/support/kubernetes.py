"""Short ways to write Kubernetes objects, and to import them."""

import json

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.importers.kubernetes import import_kubernetes

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
NAMESPACE = "kubernetes.io/namespace"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def thing(kind, name, *, namespace=None, labels=None, annotations=None, owner=None, **parts):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    if owner:
        metadata["ownerReferences"] = [dict(zip(("kind", "name"), owner.split("/"), strict=True), controller=True)]
    return {"kind": kind, "metadata": metadata, **parts}


def node(name, labels=None, allocatable=None, **spec):
    status = {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"} | (allocatable or {})}
    return thing("Node", name, labels={HOSTNAME: name} | (labels or {}), spec=spec, status=status)


def container(name="app", **requests):
    return {"name": name, "resources": {"requests": requests}}


def pod(name, on=None, *, owner=None, labels=None, namespace=None, annotations=None, phase=None, **spec):
    return thing(
        "Pod",
        name,
        namespace=namespace,
        labels=labels,
        annotations=annotations,
        owner=owner,
        spec={"containers": [container()], "nodeName": on, **spec},
        status={"phase": phase or ("Running" if on else None)},
    )


def controller(kind, name, template=None, *, labels=None, namespace=None, owner=None, status=None, **spec):
    template = {
        "metadata": {"labels": labels or {"app": name}},
        "spec": {"containers": [container()], **(template or {})},
    }
    return thing(kind, name, namespace=namespace, owner=owner, spec={"template": template, **spec}, status=status)


def node_affinity(*terms):
    """Each term is a list of (key, operator, *values)."""
    listed = [
        {"matchExpressions": [{"key": key, "operator": operator, "values": values} for key, operator, *values in term]}
        for term in terms
    ]
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": listed}}}


def pod_term(key=HOSTNAME, fields=None, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **(fields or {})}


def import_objects(folder, *objects, catalog=None):
    """Import objects, and check that the fleet is a legal one."""
    file = folder / "objects.json"
    file.write_text(json.dumps(objects))
    imported = import_kubernetes([file], catalog=catalog)
    resolve_fleet(imported.fleet)
    return imported


def workloads(imported):
    return {each.name.removeprefix("default/"): each for each in imported.fleet.workloads}


def lost(imported):
    return [each.field for each in imported.not_carried]
