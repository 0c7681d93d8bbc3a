"""Volumes, their claims and their classes."""

from typing import Annotated

from pydantic import Field

from fleetplan.importers.kubernetes.schema.base import Key, Open, Part, Text, empty
from fleetplan.importers.kubernetes.schema.pods import Object
from fleetplan.importers.kubernetes.schema.scheduling import NodeSelector


class ClaimSpec(Open):
    """The volume that a claim is bound to, or the kind that it asks for."""

    volume_name: Text = ""
    # None asks for the default class, and an empty name for no class.
    storage_class_name: Text | None = None
    access_modes: tuple[Text, ...] = ()


class Claim(Object):
    """A PersistentVolumeClaim."""

    spec: ClaimSpec = empty(ClaimSpec)


class VolumeAffinity(Part):
    """The nodes from which a volume can be reached."""

    required: NodeSelector | None = None


class BoundClaim(Open):
    """The claim that holds a volume."""

    namespace: Text = "default"
    name: Text = ""


class PersistentVolumeSpec(Open):
    """Where and how a volume can be mounted, and who holds it."""

    node_affinity: VolumeAffinity = empty(VolumeAffinity)
    claim_ref: BoundClaim | None = None
    access_modes: tuple[Text, ...] = ()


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

    allowed_topologies: tuple[TopologyTerm, ...] = ()
