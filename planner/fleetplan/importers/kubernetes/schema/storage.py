"""Volumes, their claims and their classes."""

from typing import Annotated, Any

from pydantic import Field

from fleetplan.importers.kubernetes.schema.base import Count, Key, Open, Part, Text, empty
from fleetplan.importers.kubernetes.schema.pods import Object
from fleetplan.importers.kubernetes.schema.scheduling import NodeSelector


class VolumeAffinity(Part):
    """The nodes from which a volume can be reached."""

    required: NodeSelector | None = None


class BoundClaim(Open):
    """The claim that holds a volume."""

    namespace: Text = "default"
    name: Text = ""


class CsiSource(Open):
    """The driver that attaches a volume."""

    driver: Text = ""


class PersistentVolumeSpec(Open):
    """Where and how a volume can be mounted, and who holds it."""

    node_affinity: VolumeAffinity = empty(VolumeAffinity)
    claim_ref: BoundClaim | None = None
    access_modes: tuple[Text, ...] = ()
    csi: CsiSource | None = None
    local: Any = None
    host_path: Any = None
    aws_elastic_block_store: Any = None
    azure_disk: Any = None
    cinder: Any = None
    gce_persistent_disk: Any = None


class PersistentVolume(Object):
    """A disk or a share that outlives its pods."""

    spec: PersistentVolumeSpec = empty(PersistentVolumeSpec)


class TopologyRequirement(Part):
    """A node label, and the values that it may have."""

    key: Key
    values: Annotated[tuple[Text, ...], Field(min_length=1)]


class TopologyTerm(Part):
    """Label requirements, all of which must hold."""

    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object):
    """A kind of volume, with the places where one can be provisioned."""

    provisioner: Text = ""
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class AttachLimit(Open):
    """How many of a driver's volumes a node can hold."""

    count: Count | None = None


class NodeDriver(Open):
    """A storage driver that is installed on a node."""

    name: Key
    allocatable: AttachLimit = empty(AttachLimit)


class CsiNodeSpec(Open):
    """The storage drivers of a node."""

    drivers: tuple[NodeDriver, ...] = ()


class CsiNode(Object):
    """What storage drivers report of the node of the same name."""

    spec: CsiNodeSpec = empty(CsiNodeSpec)
