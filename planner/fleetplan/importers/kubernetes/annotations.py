"""The ways in which an object tells autoscalers and deschedulers to leave it alone."""

from fleetplan.importers.kubernetes.schema.pods import Metadata

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
_GUARDS = (
    DO_NOT_DISRUPT,
    "karpenter.sh/do-not-evict",
    "karpenter.sh/do-not-consolidate",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction",
    "autoscaling.cast.ai/removal-disabled",
    "spotinst.io/restrict-scale-down",
)


def guard_of(metadata: Metadata) -> str | None:
    """Return the key of the annotation or label that forbids disrupting a pod or a node, if it has one."""
    # Some take a duration or no value at all, so only a plain "false" lifts a guard.
    if key := next((key for key in _GUARDS if metadata.says(key) not in (None, "false")), None):
        return key
    return SAFE_TO_EVICT if metadata.says(SAFE_TO_EVICT) in ("false", "on-completion") else None
