"""Pods, and the metadata of every object."""

from ipaddress import ip_address
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool

from fleetplan.importers.kubernetes.schema.base import Int32, Key, Labels, Open, Part, Resources, Text, Whole, empty
from fleetplan.importers.kubernetes.schema.scheduling import Affinity, SpreadConstraint, Toleration

DEFAULT_SCHEDULER = "default-scheduler"
PortNumber = Annotated[Whole, Field(ge=0, lt=2**16)]


class OwnerReference(Open):
    """The object that made this one."""

    kind: Key
    name: Key
    controller: StrictBool = False


class Metadata(Open):
    """An object's labels, annotations and owners."""

    # The API server gives every object one, so a manifest has none.
    uid: Any = None
    labels: Labels = Field(default_factory=dict)
    annotations: dict[Any, Any] = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    deletion_timestamp: Any = None

    @property
    def owner(self) -> OwnerReference | None:
        """The controller; failing that, the first owner."""
        return max(self.owner_references, key=lambda each: each.controller, default=None)

    def says(self, key: str) -> str | None:
        """Return an annotation, or failing that a label, in lower case."""
        value = self.annotations.get(key, self.labels.get(key))
        return None if value is None else str(value).lower()


class Condition(Open):
    """One fact that is reported of an object, such as that it is ready."""

    type: Text = ""
    status: Text = ""
    reason: Text = ""


class Status(Open):
    """What is observed of an object. A manifest has none of it."""

    conditions: tuple[Condition, ...] = ()

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.conditions if each.type == kind), None)

    def holds(self, kind: str) -> bool:
        return any(each.type == kind and each.status == "True" for each in self.conditions)


class Object(Open):
    """Any Kubernetes object."""

    metadata: Metadata = empty(Metadata)


class Requirements(Part):
    """The resources that a container, or a whole pod, asks for."""

    UNREAD = "claims"
    requests: Resources = Field(default_factory=dict)
    limits: Resources = Field(default_factory=dict)


class Port(Part):
    """A container's port, which may also be bound on its node."""

    UNREAD = "name"
    container_port: PortNumber = 0
    host_port: PortNumber = 0
    host_ip: Annotated[Text, AfterValidator(lambda text: text and str(ip_address(text)))] = Field("", alias="hostIP")
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"


class Mount(Open):
    """A container's use of one of its pod's volumes."""

    name: Text = ""
    read_only: StrictBool = False


class Container(Part):
    """One container of a pod, as far as it takes room or ports."""

    UNREAD = """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
        restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy
        tty volumeDevices workingDir"""
    name: Text = ""
    resources: Requirements = empty(Requirements)
    image: Any = None
    ports: tuple[Port, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()
    restart_policy: Text = ""

    @property
    def restartable(self) -> bool:
        """Whether, as an init container, it is a sidecar."""
        return self.restart_policy == "Always"


class ClaimReference(Open):
    """A pod's use of a PersistentVolumeClaim."""

    claim_name: Key


class ClaimSpec(Open):
    """The volume that a claim is bound to, or the kind that it asks for."""

    volume_name: Text = ""
    # None asks for the default class, and an empty name for no class.
    storage_class_name: Text | None = None
    access_modes: tuple[Text, ...] = ()


class Claim(Object):
    """A PersistentVolumeClaim."""

    spec: ClaimSpec = empty(ClaimSpec)


class Ephemeral(Open):
    """A claim that is made for a pod, and deleted with it."""

    volume_claim_template: Claim = empty(Claim)


class HostPath(Open):
    """A file or folder of the node."""

    path: Text = ""
    type: Text = ""


class Volume(Open):
    """A volume of a pod, as far as it ties the pod to a place."""

    name: Text = ""
    host_path: HostPath | None = None
    persistent_volume_claim: ClaimReference | None = None
    # Disks that are named in the pod itself, where nothing says which zone they are in.
    aws_elastic_block_store: Any = None
    azure_disk: Any = None
    cinder: Any = None
    gce_persistent_disk: Any = None
    ephemeral: Ephemeral | None = None


class PodSpec(Part):
    """What a pod asks of the scheduler."""

    UNREAD = """activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os
        preemptionPolicy readinessGates securityContext serviceAccount serviceAccountName
        setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds"""
    containers: Annotated[tuple[Container, ...], Field(min_length=1)]
    init_containers: tuple[Container, ...] = ()
    resources: Requirements = empty(Requirements)
    overhead: Resources = Field(default_factory=dict)
    restart_policy: Text = "Always"
    node_name: Text = ""
    node_selector: Labels = Field(default_factory=dict)
    affinity: Affinity = empty(Affinity)
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    host_network: StrictBool = False
    volumes: tuple[Volume, ...] = ()
    priority: Int32 | None = None
    priority_class_name: Text = ""
    runtime_class_name: Text = ""
    scheduler_name: Text = DEFAULT_SCHEDULER
    scheduling_gates: tuple[Any, ...] = ()
    resource_claims: tuple[Any, ...] = ()


class ContainerStatus(Open):
    """What a running container has been granted."""

    name: Text = ""
    resources: Requirements = empty(Requirements)


class PodStatus(Status):
    """What is observed of a pod."""

    phase: Text = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class Pod(Object):
    """A pod, or the template of one."""

    spec: PodSpec
    status: PodStatus = empty(PodStatus)

    @property
    def ready(self) -> bool:
        """Whether it serves. One whose conditions were stripped from a dump is taken to."""
        return self.status.phase != "Pending" and (not self.status.conditions or self.status.holds("Ready"))

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return bool(self.metadata.deletion_timestamp)
