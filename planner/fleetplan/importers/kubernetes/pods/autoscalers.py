"""What autoscalers make of an owner's count and size."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fleetplan.importers.kubernetes.pods.owners import Owner
from fleetplan.importers.kubernetes.reading.cluster import Cluster, Entry
from fleetplan.importers.kubernetes.schema.autoscaling import Autoscaler, ScaledObject, VerticalAutoscaler
from fleetplan.importers.kubernetes.schema.controllers import Target

_NO_TARGET = "scales nothing in the input"


class _Scaler(NamedTuple):
    """An object that sets a count."""

    entry: Entry[Any]
    target: Target
    least: int
    most: int


def _scalers(cluster: Cluster) -> Iterator[_Scaler]:
    for scaled in cluster.of("ScaledObject", ScaledObject).values():
        keda = scaled.body.spec
        yield _Scaler(scaled, keda.scale_target_ref, keda.min_replica_count, keda.max_replica_count)
    for entry in cluster.of("HorizontalPodAutoscaler", Autoscaler).values():
        spec = entry.body.spec
        yield _Scaler(entry, spec.scale_target_ref, spec.min_replicas, spec.max_replicas)


def apply_autoscalers(cluster: Cluster, owners: Sequence[Owner], *, peak: bool) -> None:
    """Give each autoscaled owner its count, its maximum and its new pods' size.

    Args:
        cluster: The input.
        owners: Those that have or want pods.
        peak: Whether each wants its maximum.
    """
    by_identity = {(owner.kind, owner.namespace, owner.name): owner for owner in owners}
    for scaler in _scalers(cluster):
        owner = by_identity.get((scaler.target.kind, scaler.entry.namespace, scaler.target.name))
        if owner is None:
            scaler.entry.site.note("spec.scaleTargetRef", _NO_TARGET)
        # KEDA makes a HorizontalPodAutoscaler of its own, which says the same but cannot reach 0.
        elif owner.autoscaler is None:
            _scale(owner, scaler, peak)
    for entry in cluster.of("VerticalPodAutoscaler", VerticalAutoscaler).values():
        spec, advice = entry.body.spec, entry.body.status.recommendation.container_recommendations
        owner = by_identity.get((spec.target_ref.kind, entry.namespace, spec.target_ref.name))
        if owner is None:
            entry.site.note("spec.targetRef", _NO_TARGET)
        # Unquoted, Off is YAML for false.
        elif spec.update_policy.update_mode not in ("Off", False):
            owner.resized = {each.container_name: each.target for each in advice}


def _scale(owner: Owner, scaler: _Scaler, peak: bool) -> None:
    running = owner.controller and owner.controller.replaces
    # The autoscaler undoes the count that a manifest gives.
    present = running.spec.replicas if running and owner.replicas else owner.replicas
    if not present and scaler.least and scaler.entry.kind == "HorizontalPodAutoscaler":
        scaler.entry.site.note("spec.scaleTargetRef", "is scaled to 0, which switches the autoscaler off")
        return
    owner.autoscaler, owner.most = scaler.entry.kind, max(scaler.least, scaler.most)
    owner.wanted = owner.most if peak else min(max(present, scaler.least), owner.most)
    owner.rescaled = owner.wanted < present
