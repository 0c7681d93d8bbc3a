"""The pods that a move would harm, or that nothing is known to start again."""

from pathlib import PurePosixPath

from fleetplan.importers.kubernetes.annotations import SAFE_TO_EVICT, SAFE_VOLUMES, guard_of
from fleetplan.importers.kubernetes.pods.member import Member, Pin
from fleetplan.importers.kubernetes.pods.owners import BARE, REVISION_LABELS, STATIC
from fleetplan.importers.kubernetes.pods.templates import has_rules
from fleetplan.importers.kubernetes.schema.pods import DEFAULT_SCHEDULER, PodSpec, Volume

# These make an evicted pod again, wherever the scheduler puts it.
REPLICATING = (*REVISION_LABELS, "ReplicaSet", "ReplicationController", "StatefulSet", "CloneSet", "StrimziPodSet")
# Nothing under these outlives a reboot, or differs from node to node.
_NO_DATA = ("/proc", "/sys", "/run", "/var/run", "/etc/localtime")


def _holds_data(volume: Volume, spec: PodSpec) -> bool:
    source = volume.host_path
    if source is None or source.type in ("Socket", "CharDevice"):
        return False
    if any(PurePosixPath(source.path).is_relative_to(folder) for folder in _NO_DATA):
        return False
    containers = (*spec.containers, *spec.init_containers)
    mounts = [mount for each in containers for mount in each.volume_mounts if mount.name == volume.name]
    return not mounts or not all(mount.read_only for mount in mounts)


def _harm(member: Member) -> Pin | None:
    """Return what an eviction would lose. The pod's author can waive these."""
    kind, spec = member.owner.kind, member.spec
    if kind == "Job" or spec.restart_policy in ("Never", "OnFailure"):
        return Pin("it runs once, and a move would lose its work", may_restart=False)
    if kind not in REPLICATING:
        return Pin(f"its owner is of the kind {kind}, which is not known to start it again", may_restart=False)
    waived = {name.strip() for name in (member.pod.metadata.says(SAFE_VOLUMES) or "").split(",")} - {""}
    if any(_holds_data(volume, spec) and volume.name not in waived for volume in spec.volumes):
        return Pin("it writes to a hostPath volume")
    return None


def _unknown_rules(member: Member) -> Pin | None:
    """Return why it cannot be told where else the pod could start."""
    spec = member.spec
    if spec.resource_claims:
        return Pin("it claims a device")
    if spec.scheduler_name not in ("", DEFAULT_SCHEDULER):
        return Pin(f"it is placed by {spec.scheduler_name}, whose rules are unknown")
    if member.template and not has_rules(spec, member.template):
        return Pin("its template has rules that it lacks, so its replacement would differ")
    return None


def pin_of(member: Member) -> Pin | None:
    """Return why a pod must stay on its node, disruption budgets and other pods aside."""
    metadata = member.pod.metadata
    if member.owner.kind == STATIC:
        return Pin("it is a static pod", may_restart=False)
    if member.owner.kind == BARE:
        return Pin("it has no owner to start it again", may_restart=False)
    # An update deletes pods itself, and asks nobody.
    if not member.updated and (guard := guard_of(metadata)):
        return Pin(f"it is marked {guard}={metadata.says(guard)}", may_restart=False)
    harm = None if metadata.says(SAFE_TO_EVICT) == "true" else _harm(member)
    return harm or member.ties.pin or _unknown_rules(member) or member.pin or _unsteerable(member)


def may_surge(member: Member) -> bool:
    """Whether its replacement can start before it stops. Other controllers make a pod only once one is missing."""
    return member.owner.kind in REVISION_LABELS and not member.ties.exclusive


def ignores_cordons(member: Member) -> bool:
    """Whether it tolerates every taint, so that once evicted it may come back to any node, its own too."""
    return any(not each.key and each.effect in ("", "NoSchedule") for each in member.spec.tolerations)


def _unsteerable(member: Member) -> Pin | None:
    if ignores_cordons(member) and not may_surge(member) and not member.updated:
        return Pin("it tolerates every taint, so nothing can steer its replacement")
    return None
