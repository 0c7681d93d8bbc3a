"""Where a pod's volumes let it run, and which nodes hold data."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from fleetplan.importers.kubernetes.labels import HOSTNAME, REGION, ZONE
from fleetplan.importers.kubernetes.nodes.attachments import cloud_disk_driver, provisioner_driver
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.pods.member import Member, Pin, Ties
from fleetplan.importers.kubernetes.pods.node_rules import Term, node_terms
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import Claim, ClaimSpec, Volume
from fleetplan.importers.kubernetes.schema.storage import PersistentVolume, StorageClass
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.selectors import Expression

_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_UNKNOWN = "so it may tie the pod to a zone or a node; the pod is imported as immovable"
_UNKNOWN_PIN = Pin("it has a volume of which the input does not say where it is")
_LOCAL_PIN = Pin("it has a PersistentVolume on its node's own disk")
_SHARED_PIN = Pin("it shares a ReadWriteOnce volume with another pod")


def _exclusive(modes: Collection[str]) -> bool:
    return bool(modes) and {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(modes)


def _joined(parts: Sequence[Ties]) -> Ties:
    return Ties(
        groups=tuple(dict.fromkeys(group for part in parts for group in part.groups)),
        exclusive=any(part.exclusive for part in parts),
        attached=tuple(sorted(driver for part in parts for driver in part.attached)),
        pin=next((part.pin for part in parts if part.pin), None),
    )


class Volumes:
    """The cluster's claims, volumes and storage classes."""

    def __init__(self, cluster: Cluster, machines: Machines) -> None:
        self._machines = machines
        self._claims = cluster.of("PersistentVolumeClaim", Claim)
        self._volumes = {entry.name: entry.body for entry in cluster.of("PersistentVolume", PersistentVolume).values()}
        self._bound = {
            (claim.namespace, claim.name): volume
            for volume in self._volumes.values()
            if (claim := volume.spec.claim_ref)
        }
        self._classes: dict[str | None, StorageClass] = {}
        for entry in cluster.of("StorageClass", StorageClass).values():
            self._classes[entry.name] = entry.body
            if entry.body.metadata.says(_DEFAULT_CLASS) == "true":
                self._classes[None] = entry.body

    def knows(self, namespace: str, claim: str) -> bool:
        return (namespace, claim) in self._claims or (namespace, claim) in self._bound

    def tie(self, members: Sequence[Member]) -> None:
        """Give each member its ties."""
        users: dict[tuple[str, str], list[Member]] = defaultdict(list)
        for member in members:
            namespace, volumes = member.owner.namespace, member.spec.volumes
            named = [each.persistent_volume_claim.claim_name for each in volumes if each.persistent_volume_claim]
            claims = {name: self._claim_ties(member, name) for name in (*named, *member.own_claims)}
            inline = (self._inline_ties(volume, member.site) for volume in volumes)
            if parts := [*claims.values(), *filter(None, inline)]:
                member.ties = _joined(parts)
            for name, part in claims.items():
                if part.exclusive and member.count and name not in member.own_claims:
                    users[namespace, name].append(member)
        for (_, name), sharers in users.items():
            if sum(member.count for member in sharers) > 1:
                self._share(name, sharers)

    def _share(self, claim: str, sharers: Sequence[Member]) -> None:
        """Pods that share such a claim cannot move one by one, and a new one must join the others."""
        nodes = {member.node for member in sharers if member.node} - self._machines.down
        beside = ((Expression(key="machine", values=tuple(sorted(nodes))),),) if nodes else ()
        for member in sharers:
            ties = replace(member.ties, pin=_SHARED_PIN)
            if not nodes:
                member.ties = replace(ties, shared_claim=claim)
            elif member.node is None or member.node in self._machines.down:
                member.ties = replace(ties, groups=(*ties.groups, beside))
            else:
                member.ties = ties

    def _inline_ties(self, volume: Volume, site: Site) -> Ties | None:
        """Return what binds a pod through a volume that it describes itself."""
        if driver := cloud_disk_driver(volume):
            site.lose("volumes", f"a cloud disk is named without a PersistentVolume, {_UNKNOWN}")
            return Ties(exclusive=True, attached=(driver,), pin=_UNKNOWN_PIN)
        if volume.ephemeral:
            # Each pod gets a new one, so two can run at once.
            return replace(self._provisioning(volume.ephemeral.volume_claim_template.spec), exclusive=False)
        return None

    def _claim_ties(self, member: Member, name: str) -> Ties:
        key = (member.owner.namespace, name)
        entry = self._claims.get(key)
        claim = entry.body.spec if entry else member.own_claims.get(name)
        volume = self._volumes.get(claim.volume_name) if claim else None
        if volume := volume or self._bound.get(key):
            spec = volume.spec
            driver = spec.csi.driver if spec.csi else cloud_disk_driver(spec)
            on_any_node = (spec.local or spec.host_path) and not self._homes(volume)
            exclusive = _exclusive((claim or spec).access_modes)
            pin = _LOCAL_PIN if on_any_node else None
            return Ties(tuple(self._reach(volume)), exclusive, (driver,) if driver else (), pin)
        # A pod that has started has its volumes, whether or not the input does.
        if claim and not claim.volume_name and not member.serving:
            return self._provisioning(claim)
        member.site.lose("volumes", f"a PersistentVolumeClaim or its PersistentVolume is not in the input, {_UNKNOWN}")
        return Ties(exclusive=claim is None or _exclusive(claim.access_modes), pin=_UNKNOWN_PIN)

    def _reach(self, volume: PersistentVolume) -> Iterator[tuple[Term, ...]]:
        if selector := volume.spec.node_affinity.required:
            yield tuple(node_terms(selector, self._machines.keys))
        # Older volumes give their zones in a label, joined by two underscores.
        for field, labels in (("zone", ZONE), ("region", REGION)):
            for label in labels:
                if (value := volume.metadata.labels.get(label)) and not self._machines.none_has(field):
                    yield ((Expression(key=field, values=tuple(value.split("__"))),),)

    def _provisioning(self, claim: ClaimSpec) -> Ties:
        storage, exclusive = self._classes.get(claim.storage_class_name), _exclusive(claim.access_modes)
        if storage is None:
            return Ties(exclusive=exclusive)
        selecting = self._machines.keys.selecting
        terms = tuple(
            tuple(Expression(key=selecting(test.key), values=test.values) for test in term.match_label_expressions)
            for term in storage.allowed_topologies
            if term.match_label_expressions
        )
        return Ties((terms,) if terms else (), exclusive, (provisioner_driver(storage.provisioner),))

    def _homes(self, volume: PersistentVolume) -> set[str]:
        """Return the nodes that a volume's affinity names, as against a zone or a rack that reaches it."""
        selector = volume.spec.node_affinity.required
        terms = node_terms(selector, self._machines.keys) if selector else []
        tests = (test for term in terms for test in term if test.operator == "In")
        return {node for test in tests for value in test.values if (node := self._node_named(test.key, value))}

    def _node_named(self, key: str, value: str) -> str | None:
        """Drivers of local disks name a node under keys of their own."""
        node = self._by_hostname.get(value) or self._machines.nodes.get(value)
        return node.name if node and key not in ("zone", "region") and node.domain(key) == value else None

    @cached_property
    def _by_hostname(self) -> dict[str, ResolvedMachine]:
        return {node.labels[HOSTNAME]: node for node in self._machines.nodes.values() if HOSTNAME in node.labels}

    def nodes_with_data(self) -> set[str]:
        """Return the nodes whose own disks hold a volume that is claimed, or was."""
        claimed = {entry.body.spec.volume_name for entry in self._claims.values()}
        used = (volume for name, volume in self._volumes.items() if volume.spec.claim_ref or name in claimed)
        return {node for volume in used for node in self._homes(volume)}
