"""Pods grouped by what owns them, and how many each owner wants."""

from dataclasses import dataclass, field, replace

from fleetplan.importers.kubernetes.labels import COPY_OF
from fleetplan.importers.kubernetes.reading.cluster import Cluster, Entry
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.controllers import Controller, Rollout
from fleetplan.importers.kubernetes.schema.pods import Metadata, Pod

BARE = "Pod"
STATIC = "static Pod"
# The kinds that make pods through ReplicaSets, each with the label that tells those apart.
REVISION_LABELS = {"Deployment": "pod-template-hash", "Rollout": "rollouts-pod-template-hash"}
MIRROR = "kubernetes.io/config.mirror"
_HOOKS = ("helm.sh/hook", "argocd.argoproj.io/hook")
_LONGEST_ORDINAL = 10
Identity = tuple[str, str, str]


@dataclass(eq=False)
class Owner:
    """The outermost controller of some pods, or a pod that has none.

    Attributes:
        kind: As Kubernetes has it, or STATIC.
        namespace: Its namespace.
        name: Its name.
        controller: Absent where the input has only its pods. A ReplicaSet can stand in for the object that made it.
        wanted: How many pods it wants. None where only its pods tell.
        pods: Those that hold room or wait for it.
        finished: Those that have ended, which a disruption budget still reads.
        replica_sets: Its ReplicaSets, by name.
        rescaled: Whether a manifest changes its count.
        autoscaler: The kind of object that sets its count, if any does.
        most: That object's maximum.
        resized: The requests that a VerticalPodAutoscaler gives a new pod, by container.
    """

    kind: str
    namespace: str
    name: str
    controller: Entry[Controller] | None = None
    wanted: int | None = None
    pods: list[Entry[Pod]] = field(default_factory=list)
    finished: list[Entry[Pod]] = field(default_factory=list)
    replica_sets: dict[str, Entry[Controller]] = field(default_factory=dict)
    rescaled: bool = False
    autoscaler: str | None = None
    most: int = 0
    resized: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def site(self) -> Site:
        """Where it is written, or failing that its first pod."""
        return replace((self.controller or self.pods[0]).site, owner=self.title)

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    @property
    def replicas(self) -> int:
        return sum(not pod.body.terminating for pod in self.pods) if self.wanted is None else self.wanted

    @property
    def busy(self) -> bool:
        """Whether it has pods or may want some."""
        return bool(self.pods) or (self.controller is not None and (self.kind != "Job" or bool(self.wanted)))

    @property
    def ordinals(self) -> range:
        """The numbers of the pods that a StatefulSet wants."""
        start = self.controller.body.spec.ordinals.start if self.controller else 0
        return range(start, start + self.replicas)

    def has_dropped(self, pod: str) -> bool:
        """Whether a pod's name has a number that its StatefulSet does not want."""
        number = pod.removeprefix(f"{self.name}-")
        numbered = self.kind == "StatefulSet" and self.controller is not None and number.isdecimal()
        return numbered and int(number[:_LONGEST_ORDINAL]) not in self.ordinals

    def maker_of(self, pod: Pod) -> Controller | None:
        """Return the controller that would make this pod again, as it runs in the cluster."""
        parent = pod.metadata.owner
        if parent and parent.kind == "ReplicaSet" and parent.name in self.replica_sets:
            return self.replica_sets[parent.name].body
        return (self.controller.replaces or self.controller.body) if self.controller else None


def _job_wants(job: Controller) -> int | None:
    spec, status = job.spec, job.status
    if spec.suspend or status.holds("Complete") or status.holds("Failed"):
        return 0
    if spec.completions is None:
        # Once one pod of a work queue has succeeded, no more are started.
        return None if status.succeeded else spec.parallelism
    return max(0, min(spec.parallelism, spec.completions - status.succeeded))


def _take(owner: Owner, entry: Entry[Controller]) -> None:
    owner.controller, spec = entry, entry.body.spec
    if entry.kind == "Job":
        owner.wanted = _job_wants(entry.body)
    elif entry.replaces and entry.kind != "DaemonSet":
        # A manifest that gives no count leaves the count as it is.
        owner.wanted = spec.replicas if "replicas" in spec.model_fields_set else entry.replaces.spec.replicas
        owner.rescaled = owner.wanted != entry.replaces.spec.replicas
    elif entry.kind != "DaemonSet":
        owner.wanted = spec.replicas


def _parent(replica_set: Entry[Controller]) -> Identity | None:
    parent = replica_set.body.metadata.owner
    return (parent.kind, replica_set.namespace, parent.name) if parent and parent.kind in REVISION_LABELS else None


def _identify(pod: Entry[Pod], parents: dict[tuple[str, str], Identity | None]) -> Identity:
    """Return a pod's outermost owner."""
    metadata, owner = pod.body.metadata, pod.body.metadata.owner
    if MIRROR in metadata.annotations or (owner and owner.kind == "Node"):
        return STATIC, pod.namespace, pod.name.removesuffix(f"-{pod.body.spec.node_name}")
    if owner is None and COPY_OF not in metadata.annotations:
        return BARE, pod.namespace, pod.name
    kind, name = (owner.kind, owner.name) if owner else ("ReplicaSet", str(metadata.annotations[COPY_OF]))
    if kind != "ReplicaSet":
        return kind, pod.namespace, name
    return parents.get((pod.namespace, name), _parent_by_name(pod, name)) or (kind, pod.namespace, name)


def _parent_by_name(pod: Entry[Pod], replica_set: str) -> Identity | None:
    for kind, label in REVISION_LABELS.items():
        parent, _, revision = replica_set.rpartition("-")
        if parent and revision == pod.body.metadata.labels.get(label):
            return kind, pod.namespace, parent
    return None


class _Owners(dict[Identity, Owner]):
    """Owners by kind, namespace and name, each made when it is first asked for."""

    def __missing__(self, key: Identity) -> Owner:
        self[key] = Owner(*key)
        return self[key]


def _rollout_as_controller(entry: Entry[Rollout], cluster: Cluster) -> Entry[Controller] | None:
    def convert(rollout: Rollout) -> Controller | None:
        reference = rollout.spec.workload_ref
        lender = reference and cluster.of("Deployment", Controller).get((entry.namespace, reference.name))
        template = rollout.spec.template or (lender and lender.body.spec.template)
        spec = rollout.spec.model_dump(include={"replicas"}, exclude_unset=True) | {"template": template}
        return entry.site.build(Controller, {"metadata": rollout.metadata, "spec": spec}) if template else None

    if body := convert(entry.body):
        replaces = convert(entry.replaces) if entry.replaces else None
        return Entry(entry.site, entry.kind, entry.namespace, entry.name, body, entry.dumped, replaces)
    entry.site.lose("spec.workloadRef", "its Deployment is not in the input; its ReplicaSets are imported if given")
    return None


def _add_controllers(owners: _Owners, cluster: Cluster) -> None:
    rollouts = (_rollout_as_controller(entry, cluster) for entry in cluster.of("Rollout", Rollout).values())
    for entry in (*cluster.controllers, *filter(None, rollouts)):
        if entry.kind == "ReplicaSet" and (parent := _parent(entry)):
            owners[parent].replica_sets[entry.name] = entry
        else:
            _take(owners[entry.kind, entry.namespace, entry.name], entry)
    for owner in owners.values():
        if owner.replica_sets:
            _consult_replica_sets(owner)


def _consult_replica_sets(owner: Owner) -> None:
    largest = max(owner.replica_sets.values(), key=lambda entry: entry.body.spec.replicas)
    total = sum(entry.body.spec.replicas for entry in owner.replica_sets.values())
    if owner.controller is None:
        owner.controller, owner.wanted = largest, total
    elif largest.dumped and not owner.controller.dumped and owner.controller.replaces is None:
        # The dump lacks the object that this manifest changes, so its ReplicaSets tell what runs.
        running = largest.body.spec.model_copy(update={"replicas": total})
        _take(owner, replace(owner.controller, replaces=largest.body.model_copy(update={"spec": running})))
    elif owner.kind == "Rollout" and not owner.rescaled:
        # A canary or a preview can run beside the full count for as long as it is paused.
        owner.wanted = max(owner.replicas, total)


def _is_hook(metadata: Metadata) -> bool:
    return any(key in metadata.annotations for key in _HOOKS)


def find_owners(cluster: Cluster, site: Site) -> list[Owner]:
    """Return every owner, those whose pods have all ended too.

    Args:
        cluster: The input.
        site: Where to note what is left out.
    """
    owners = _Owners()
    _add_controllers(owners, cluster)
    parents = {key: _parent(entry) for key, entry in cluster.of("ReplicaSet", Controller).items()}
    for pod in cluster.of("Pod", Pod).values():
        owner = owners[_identify(pod, parents)]
        (owner.finished if pod.body.finished else owner.pods).append(pod)
    lasting = [owner for owner in owners.values() if not _is_unstarted_hook(owner)]
    left_out = {
        "finished pods": sum(len(owner.finished) for owner in lasting),
        "finished or suspended Jobs": sum(owner.kind == "Job" and not owner.busy for owner in lasting),
        "hooks of Helm or Argo CD that are not running": len(owners) - len(lasting),
    }
    for what, count in left_out.items():
        if count:
            site.note("", f"{what} are left out: {count}")
    return lasting


def _is_unstarted_hook(owner: Owner) -> bool:
    if not owner.busy or any(pod.body.spec.node_name for pod in owner.pods):
        return False
    return _is_hook((owner.controller or owner.pods[0]).body.metadata)
