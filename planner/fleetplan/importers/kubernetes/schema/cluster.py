"""Nodes, and the objects from which a new pod takes its defaults."""

from typing import Any

from pydantic import Field, StrictBool

from fleetplan.importers.kubernetes.schema.base import Amounts, Int32, Labels, Open, Part, Resources, Text, empty
from fleetplan.importers.kubernetes.schema.pods import Object, Status
from fleetplan.importers.kubernetes.schema.scheduling import Taint, Toleration


class NodeSpec(Part):
    """What an operator or a controller has set on a node: its cordon and taints."""

    UNREAD = "configSource externalID podCIDR podCIDRs"
    provider_id: Text = Field("", alias="providerID")
    unschedulable: StrictBool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Status):
    """What the kubelet reports of its node."""

    capacity: Amounts = Field(default_factory=dict)
    allocatable: Amounts = Field(default_factory=dict)


class Node(Object):
    """A machine of the cluster."""

    spec: NodeSpec = empty(NodeSpec)
    status: NodeStatus = empty(NodeStatus)


class PriorityClass(Object):
    """A named priority, which pods take on when they are made."""

    value: Int32 = 0
    global_default: StrictBool = False


class Overhead(Part):
    """What a runtime takes for each pod, beside its containers."""

    pod_fixed: Resources = Field(default_factory=dict)


class Scheduling(Part):
    """The nodes that support a runtime, and the taints that its pods tolerate."""

    node_selector: Labels = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object):
    """A container runtime, which adds overhead and node rules to the pods that name it."""

    overhead: Overhead = empty(Overhead)
    scheduling: Scheduling = empty(Scheduling)


class Limit(Open):
    """The defaults and bounds for one type of object in a namespace."""

    type: Text = ""
    default_request: Amounts = Field(default_factory=dict)
    default: Amounts = Field(default_factory=dict)
    max: Amounts = Field(default_factory=dict)
    min: Amounts = Field(default_factory=dict)


class LimitRangeSpec(Part):
    """The entries of a LimitRange."""

    limits: tuple[Limit, ...] = ()


class LimitRange(Object):
    """The source of a namespace's default requests."""

    spec: LimitRangeSpec = empty(LimitRangeSpec)


class QuotaSpec(Open):
    """The most that a namespace may use, and the pods that count."""

    hard: Amounts = Field(default_factory=dict)
    scopes: tuple[Text, ...] = ()
    scope_selector: Any = None


class ResourceQuota(Object):
    """A ceiling on a namespace, past which no pod is made."""

    spec: QuotaSpec = empty(QuotaSpec)
