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


def said(imported):
    return "\n".join(map(str, (*imported.not_carried, *imported.notes)))


def with_status(item, **status):
    return item | {"status": (item.get("status") or {}) | status}


def unready(item):
    return with_status(item, conditions=[{"type": "Ready", "status": "False"}])


def terminating(item):
    return item | {"metadata": item["metadata"] | {"deletionTimestamp": "2030-01-01T00:00:00Z"}}


def app(name, hosts, kind="Deployment", *, annotations=None, owner=None, **spec):
    """Return an owner, and then one pod for each host. A host of `-` is Pending."""
    head = controller(kind, name, spec, **({"replicas": len(hosts)} | (owner or {})))
    head["spec"]["template"]["metadata"]["annotations"] = annotations
    head["metadata"]["uid"] = name
    labels = {"app": name, "pod-template-hash": "5f"} if kind == "Deployment" else {"app": name}
    parent = f"ReplicaSet/{name}-5f" if kind == "Deployment" else f"{kind}/{name}"
    common = {"owner": parent, "labels": labels, "annotations": annotations, **spec}
    pods = (
        pod(f"{name}-{number}", phase="Pending", **common) if on == "-" else pod(f"{name}-{number}", on, **common)
        for number, on in enumerate(hosts)
    )
    return [head, *pods]


def budget(target, name="guard", **spec):
    return thing("PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": target}}, **spec})


def mounts(*claims):
    return [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]


def disk(claim, key, value, **spec):
    """Return a ReadWriteOnce volume that is bound to a claim, and is reached where a label has a value."""
    reach = {"required": node_affinity([(key, "In", value)])["nodeAffinity"][REQUIRED]}
    spec = {"nodeAffinity": reach, "claimRef": {"name": claim}, "accessModes": ["ReadWriteOnce"], **spec}
    return thing("PersistentVolume", f"pv-{claim}", spec=spec)
