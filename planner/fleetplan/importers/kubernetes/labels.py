"""Well-known labels, and the native key that stands for each node label."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fleetplan_models.machine import Market

HOSTNAME = "kubernetes.io/hostname"
# Each in order of precedence: today's label, then the deprecated one.
ZONE = ("topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone")
REGION = ("topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region")
ARCH = ("kubernetes.io/arch", "beta.kubernetes.io/arch")
OS = ("kubernetes.io/os", "beta.kubernetes.io/os")
INSTANCE_TYPE = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")
# Storage drivers name the zone with labels of their own.
DRIVER_ZONES = ("topology.ebs.csi.aws.com/zone", "topology.gke.io/zone", "topology.disk.csi.azure.com/zone")

# The labels by which a workload carries its namespace, its owner's name, and that its pods are being deleted.
NAMESPACE = "kubernetes.io/namespace"
OWNER = "fleetplan.io/owner"
TERMINATING = "fleetplan.io/terminating"

# What `execute` leaves on a cluster: the label of a pod's copy, the annotations that name its ReplicaSet and the node
# that it was steered to, and the key of the taint that closes a node for a moment.
COPY = "fleetplan.io/copy"
COPY_OF = "fleetplan.io/copy-of"
PINNED_TO = "fleetplan.io/pinned-to"
CLOSED = "fleetplan.io/closed"

NODE_POOL = "karpenter.sh/nodepool"
KARPENTER_POOLS = (NODE_POOL, "karpenter.sh/provisioner-name")
_NODE_GROUPS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "agentpool",
    "kops.k8s.io/instancegroup",
    "doks.digitalocean.com/node-pool",
)


class MarketLabel(NamedTuple):
    """The values of a label on a spot node, and on any other, where None means that it is absent."""

    spot: str
    on_demand: str | None = None


CAPACITY_TYPE = "karpenter.sh/capacity-type"
MARKET_LABELS = {
    CAPACITY_TYPE: MarketLabel("spot", "on-demand"),
    "eks.amazonaws.com/capacityType": MarketLabel("SPOT", "ON_DEMAND"),
    "cloud.google.com/gke-spot": MarketLabel("true"),
    "cloud.google.com/gke-preemptible": MarketLabel("true"),
    "cloud.google.com/gke-provisioning": MarketLabel("spot", "standard"),
    "kubernetes.azure.com/scalesetpriority": MarketLabel("spot"),
    "kubernetes.azure.com/priority": MarketLabel("spot", "regular"),
    "node.kubernetes.io/lifecycle": MarketLabel("spot"),
    "node-lifecycle": MarketLabel("spot", "on-demand"),
    "node-role.kubernetes.io/spot-worker": MarketLabel("true"),
    "spotinst.io/node-lifecycle": MarketLabel("spot", "od"),
    "scheduling.cast.ai/spot": MarketLabel("true"),
    "oci.oraclecloud.com/oke-is-preemptible": MarketLabel("true"),
}


class PoolLabel(NamedTuple):
    """The label that puts a node in a pool."""

    key: str
    name: str


def pool_of(labels: Mapping[str, str]) -> PoolLabel | None:
    """Return the NodePool or node group that a node with these labels belongs to, if any."""
    return next((PoolLabel(key, labels[key]) for key in (*KARPENTER_POOLS, *_NODE_GROUPS) if labels.get(key)), None)


def means_spot(key: str, value: str) -> bool:
    """Whether a label or a taint marks a node that its cloud may take back."""
    return key in MARKET_LABELS and value.lower() in (MARKET_LABELS[key].spot.lower(), "preemptible")


def market_of(labels: Mapping[str, str]) -> Market:
    """Return the market of a node with these labels."""
    return "spot" if any(means_spot(key, labels.get(key, "")) for key in MARKET_LABELS) else "on-demand"


def first_of(labels: Mapping[str, str], keys: Sequence[str]) -> str | None:
    return next((labels[key] for key in keys if labels.get(key)), None)


def native_label(key: str) -> str:
    """Rename a label whose key would be read as one of a machine's own fields."""
    return f"label/{key}" if key in ("machine", "zone", "region", "provider") else key


class NodeKeys:
    """A label stands for a machine's field only where the two agree on every node."""

    def __init__(self, nodes: Mapping[str, Mapping[str, str]]) -> None:
        """Take the labels of each node, by its name."""
        self._fields = {
            key: field
            for field, sources, others in (("zone", ZONE, DRIVER_ZONES), ("region", REGION, ()))
            for key in (*sources, *others)
            if all(labels.get(key) == first_of(labels, sources) for labels in nodes.values())
        }
        hostnames = [labels.get(HOSTNAME, name) for name, labels in nodes.items()]
        self._hostnames_differ = len(set(hostnames)) == len(nodes)
        if hostnames == list(nodes):
            self._fields[HOSTNAME] = "machine"

    def selecting(self, key: str) -> str:
        """Return the key that has the same values as this label."""
        return self._fields.get(key) or native_label(key)

    def topology(self, key: str) -> str:
        """Return the key that divides the machines as this label does."""
        return "machine" if key == HOSTNAME and self._hostnames_differ else self.selecting(key)
