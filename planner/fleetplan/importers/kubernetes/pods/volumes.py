"""Where a pod's volumes let it run."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from fleetplan.importers.kubernetes.labels import REGION, ZONE
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.node_rules import Term, node_terms
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import PodSpec, Volume
from fleetplan.importers.kubernetes.schema.storage import Claim, ClaimSpec, PersistentVolume, StorageClass
from fleetplan_models.selectors import Expression

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_UNKNOWN = "so it may tie the pod to a zone or a node; a running pod is imported as immovable"


@dataclass(frozen=True, slots=True)
class Ties:
    """What a pod's volumes ask of its node and of its moves."""

    # One term of each group must hold.
    groups: tuple[tuple[Term, ...], ...] = ()
    # A volume can be mounted on one node only, so the pod must stop before it starts elsewhere.
    exclusive: bool = False
    # A volume is not in the input.
    unknown: bool = False


def _exclusive(modes: Collection[str]) -> bool:
    return bool(modes) and {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(modes)


def _inline_ties(volume: Volume, site: Site) -> Ties:
    """Return what binds a pod through a volume that it describes itself."""
    if volume.aws_elastic_block_store or volume.azure_disk or volume.cinder or volume.gce_persistent_disk:
        site.lose("volumes", f"a cloud disk is named without a PersistentVolume, {_UNKNOWN}")
        return Ties(exclusive=True, unknown=True)
    if volume.ephemeral:
        site.lose("volumes", "where an ephemeral volume can be provisioned is not carried over")
    return Ties()


class Volumes:
    """The cluster's claims, volumes and storage classes."""

    def __init__(self, cluster: Cluster, machines: Machines) -> None:
        self._machines = machines
        self._claims = cluster.of("PersistentVolumeClaim", Claim)
        self._volumes = {
            name: entry.body for (_, name), entry in cluster.of("PersistentVolume", PersistentVolume).items()
        }
        self._bound = {
            (claim.namespace, claim.name): volume
            for volume in self._volumes.values()
            if (claim := volume.spec.claim_ref)
        }
        self._classes: dict[str | None, StorageClass] = {}
        for entry in cluster.of("StorageClass", StorageClass).values():
            self._classes[entry.name] = entry.body
            if entry.body.metadata.annotations.get(_DEFAULT_CLASS) in ("true", True):
                self._classes[None] = entry.body
        self._users: dict[tuple[str, str], int] = defaultdict(int)

    def knows(self, namespace: str, claim: str) -> bool:
        return (namespace, claim) in self._claims or (namespace, claim) in self._bound

    def ties(self, spec: PodSpec, namespace: str, own: Mapping[str, ClaimSpec], count: int, site: Site) -> Ties:
        """Return what binds some pods of one spec.

        Args:
            spec: The pods' spec.
            namespace: Where their claims are looked up.
            own: The claims that a StatefulSet makes for each pod, by name.
            count: How many pods there are.
            site: Where to report what is unknown.
        """
        names = [each.persistent_volume_claim.claim_name for each in spec.volumes if each.persistent_volume_claim]
        parts = []
        for name in dict.fromkeys([*names, *own]):
            part = self._claim_ties(namespace, name, own.get(name), site)
            parts.append(part)
            if part.exclusive:
                self._users[namespace, name] += 1 if name in own else count
                if self._users[namespace, name] > 1:
                    site.lose("volumes", f"several pods use claim {name}, which only one node can mount at a time")
        parts += [_inline_ties(volume, site) for volume in spec.volumes]
        return Ties(
            groups=tuple(dict.fromkeys(group for part in parts for group in part.groups)),
            exclusive=any(part.exclusive for part in parts),
            unknown=any(part.unknown for part in parts),
        )

    def _claim_ties(self, namespace: str, name: str, template: ClaimSpec | None, site: Site) -> Ties:
        entry = self._claims.get((namespace, name))
        claim = entry.body.spec if entry else template
        volume = self._volumes.get(claim.volume_name) if claim else None
        volume = volume or self._bound.get((namespace, name))
        if volume:
            return Ties(tuple(self._reach(volume)), _exclusive((claim or volume.spec).access_modes))
        if claim and not claim.volume_name:
            return Ties(tuple(self._provisioning(claim)), _exclusive(claim.access_modes))
        site.lose("volumes", f"a PersistentVolumeClaim or its PersistentVolume is not in the input, {_UNKNOWN}")
        return Ties(exclusive=claim is not None and _exclusive(claim.access_modes), unknown=True)

    def _reach(self, volume: PersistentVolume) -> Iterator[tuple[Term, ...]]:
        if selector := volume.spec.node_affinity.required:
            yield tuple(node_terms(selector, self._machines.keys))
        # Older volumes give their zones in a label, joined by two underscores.
        for field, labels in (("zone", ZONE), ("region", REGION)):
            for label in labels:
                if (value := volume.metadata.labels.get(label)) and not self._machines.none_has(field):
                    yield ((Expression(key=field, values=tuple(value.split("__"))),),)

    def _provisioning(self, claim: ClaimSpec) -> Iterator[tuple[Term, ...]]:
        storage = self._classes.get(claim.storage_class_name)
        if storage and storage.allowed_topologies:
            yield tuple(
                tuple(
                    Expression(key=self._machines.keys.selecting(test.key), values=test.values)
                    for test in term.match_label_expressions
                )
                for term in storage.allowed_topologies
                if term.match_label_expressions
            )
