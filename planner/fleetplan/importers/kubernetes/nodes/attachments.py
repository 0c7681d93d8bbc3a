"""How many volumes each node can have attached, as a resource for each storage driver."""

from collections.abc import Collection

from fleetplan.importers.kubernetes.quantities import ONE
from fleetplan.importers.kubernetes.reading.cluster import Cluster, Entry
from fleetplan.importers.kubernetes.schema.cluster import Node
from fleetplan.importers.kubernetes.schema.pods import Volume
from fleetplan.importers.kubernetes.schema.storage import CsiNode, PersistentVolumeSpec
from fleetplan_models.limits import MAX_REPLICAS

ATTACHED = "volumes/"
# By the field that names such a disk: the driver that serves it, and the plugin that came before the driver.
_CLOUD_DISKS = {
    "aws_elastic_block_store": ("ebs.csi.aws.com", "aws-ebs"),
    "azure_disk": ("disk.csi.azure.com", "azure-disk"),
    "cinder": ("cinder.csi.openstack.org", "cinder"),
    "gce_persistent_disk": ("pd.csi.storage.gke.io", "gce-pd"),
}
_PLUGINS = {plugin: driver for driver, plugin in _CLOUD_DISKS.values()}


def cloud_disk_driver(source: Volume | PersistentVolumeSpec) -> str | None:
    """Return the driver of a cloud disk that is named by a field of its own."""
    return next((driver for field, (driver, _) in _CLOUD_DISKS.items() if getattr(source, field)), None)


def provisioner_driver(provisioner: str) -> str:
    """Return the driver that attaches a storage class's volumes."""
    return _PLUGINS.get(provisioner.removeprefix("kubernetes.io/"), provisioner)


def attach_limits(cluster: Cluster, nodes: Collection[Entry[Node]]) -> dict[str, dict[str, int]]:
    """Return, by node, its allocatable of each driver that some node limits, in thousandths."""
    reported = {entry.name: _reported(cluster, entry) for entry in nodes}
    limited = sorted({driver for counts in reported.values() for driver, count in counts.items() if count is not None})
    has_drivers = {entry.name for entry in cluster.of("CSINode", CsiNode).values()}
    limits: dict[str, dict[str, int]] = {}
    for name, counts in reported.items():
        # A node that lists its drivers cannot mount the volumes of any other.
        unlisted = 0 if name in has_drivers else None
        own = {driver: counts.get(driver, unlisted) for driver in limited}
        limits[name] = {ATTACHED + key: (MAX_REPLICAS if most is None else most) * ONE for key, most in own.items()}
    return limits


def _reported(cluster: Cluster, node: Entry[Node]) -> dict[str, int | None]:
    if entry := cluster.of("CSINode", CsiNode).get(("", node.name)):
        return {driver.name: driver.allocatable.count for driver in entry.body.spec.drivers}
    amounts = node.body.status.allocatable
    keys = {driver: f"attachable-volumes-{plugin}" for plugin, driver in _PLUGINS.items()}
    return {driver: amounts[key] // ONE for driver, key in keys.items() if key in amounts}
