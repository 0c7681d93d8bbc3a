"""Pods grouped by what owns them, and how many each owner wants."""

from dataclasses import dataclass, field

from fleetplan.importers.kubernetes.reading.cluster import Cluster, Entry
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.controllers import Controller
from fleetplan.importers.kubernetes.schema.pods import Pod

BARE = "Pod"
STATIC = "static Pod"
_MIRROR = "kubernetes.io/config.mirror"
_FINISHED = "finished pods"
_LEAVING = "pods that are being deleted"
_IDLE = "finished or suspended Jobs"


@dataclass(eq=False)
class Owner:
    """The outermost controller of some pods, or a pod that has none."""

    kind: str
    namespace: str
    name: str
    # Absent where the input has only its pods. For a Deployment, its largest ReplicaSet can stand in.
    controller: Entry[Controller] | None = None
    # None where only its pods tell.
    wanted: int | None = None
    # Those that hold room or wait for it.
    pods: list[Entry[Pod]] = field(default_factory=list)

    @property
    def site(self) -> Site:
        return (self.controller or self.pods[0]).site

    @property
    def replicas(self) -> int:
        return len(self.pods) if self.wanted is None else self.wanted


def _wanted(entry: Entry[Controller]) -> int | None:
    spec, status = entry.body.spec, entry.body.status
    if entry.kind == "DaemonSet":
        return None
    if entry.kind != "Job":
        return spec.replicas
    if spec.suspend or any(each.type in ("Complete", "Failed") and each.status == "True" for each in status.conditions):
        return 0
    if spec.completions is None:
        # Once one pod of a work queue has succeeded, no more are started.
        return None if status.succeeded else spec.parallelism
    return max(0, min(spec.parallelism, spec.completions - status.succeeded))


def _identify(pod: Entry[Pod], deployments: dict[tuple[str, str], str | None]) -> tuple[str, str]:
    """Return the kind and name of a pod's outermost owner."""
    metadata, owner = pod.body.metadata, pod.body.metadata.owner
    if _MIRROR in metadata.annotations or (owner and owner.kind == "Node"):
        return STATIC, pod.name.removesuffix(f"-{pod.body.spec.node_name}")
    if owner is None:
        return BARE, pod.name
    if owner.kind == "ReplicaSet":
        suffix = f"-{metadata.labels.get('pod-template-hash')}"
        by_name = owner.name.removesuffix(suffix) if owner.name.endswith(suffix) else None
        if deployment := deployments.get((pod.namespace, owner.name), by_name):
            return "Deployment", deployment
    return owner.kind, owner.name


class _Owners(dict[tuple[str, str, str], Owner]):
    """Owners by kind, namespace and name, each made when it is first asked for."""

    def __missing__(self, key: tuple[str, str, str]) -> Owner:
        self[key] = Owner(*key)
        return self[key]


def _deployment_of(replica_set: Entry[Controller]) -> str | None:
    parent = replica_set.body.metadata.owner
    return parent.name if parent and parent.kind == "Deployment" else None


def _add_controllers(owners: _Owners, cluster: Cluster) -> None:
    for entry in cluster.controllers:
        deployment = _deployment_of(entry) if entry.kind == "ReplicaSet" else None
        if deployment is None:
            owner = owners[entry.kind, entry.namespace, entry.name]
            owner.controller, owner.wanted = entry, _wanted(entry)
        elif (entry.namespace, deployment) not in cluster.of("Deployment", Controller):
            _stand_in(owners["Deployment", entry.namespace, deployment], entry)


def _stand_in(deployment: Owner, replica_set: Entry[Controller]) -> None:
    """A Deployment that is not in the input wants what its ReplicaSets want, and has the largest one's template."""
    replicas = replica_set.body.spec.replicas
    deployment.wanted = (deployment.wanted or 0) + replicas
    if deployment.controller is None or replicas > deployment.controller.body.spec.replicas:
        deployment.controller = replica_set


def find_owners(cluster: Cluster, site: Site) -> list[Owner]:
    """Return every owner that has or wants pods.

    Args:
        cluster: The input.
        site: Where to note what is left out.
    """
    owners = _Owners()
    _add_controllers(owners, cluster)
    deployments = {key: _deployment_of(entry) for key, entry in cluster.of("ReplicaSet", Controller).items()}
    left_out = dict.fromkeys((_FINISHED, _LEAVING, _IDLE), 0)
    for pod in cluster.of("Pod", Pod).values():
        if pod.body.status.phase in ("Succeeded", "Failed"):
            left_out[_FINISHED] += 1
        elif pod.body.metadata.deletion_timestamp:
            left_out[_LEAVING] += 1
        else:
            kind, name = _identify(pod, deployments)
            owners[kind, pod.namespace, name].pods.append(pod)

    busy = [owner for owner in owners.values() if owner.kind != "Job" or owner.pods or owner.wanted]
    left_out[_IDLE] = len(owners) - len(busy)
    for what, count in left_out.items():
        if count:
            site.note("", f"{what} are left out: {count}")
    return busy
