"""The objects that make pods, and the budgets that guard them."""

from typing import Any, Literal

from pydantic import StrictBool

from fleetplan.importers.kubernetes.schema.base import Count, CountOrPercent, Key, Open, Part, Text, empty
from fleetplan.importers.kubernetes.schema.pods import ClaimSpec, Object, Pod, Status
from fleetplan.importers.kubernetes.schema.scheduling import LabelSelector


class RollingUpdate(Part):
    """How far an update may go above or below the wanted count."""

    UNREAD = "partition"
    max_surge: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None


class Strategy(Part):
    """How a controller replaces its pods when its template changes."""

    type: Literal["RollingUpdate", "Recreate", "OnDelete"] = "RollingUpdate"
    rolling_update: RollingUpdate = empty(RollingUpdate)


class Named(Open):
    """Metadata of which only the name matters."""

    name: Key


class ClaimTemplate(Open):
    """A claim that a StatefulSet makes once for each of its pods."""

    metadata: Named
    spec: ClaimSpec = empty(ClaimSpec)


class Ordinals(Part):
    """Where a StatefulSet starts to number its pods."""

    start: Count = 0


class ControllerSpec(Part):
    """The fields of every kind of controller together."""

    UNREAD = """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode managedBy manualSelector
        maxFailedIndexes minReadySeconds paused persistentVolumeClaimRetentionPolicy podFailurePolicy
        podManagementPolicy podReplacementPolicy progressDeadlineSeconds revisionHistoryLimit selector serviceName
        successPolicy templateGeneration ttlSecondsAfterFinished"""
    template: Pod
    replicas: Count = 1
    strategy: Strategy = empty(Strategy)
    update_strategy: Strategy = empty(Strategy)
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    ordinals: Ordinals = empty(Ordinals)
    parallelism: Count = 1
    completions: Count | None = None
    suspend: StrictBool = False


class ControllerStatus(Status):
    """How far a Job has come."""

    succeeded: Count = 0


class Controller(Object):
    """Any object that makes pods from a template."""

    spec: ControllerSpec
    status: ControllerStatus = empty(ControllerStatus)


class Target(Open):
    """Another object of the same namespace, which is scaled or lends its template."""

    kind: Key = "Deployment"
    name: Key


class RolloutSpec(Open):
    """An Argo Rollout has a template, or takes that of a Deployment."""

    replicas: Count = 1
    template: Any = None
    workload_ref: Target | None = None


class Rollout(Object):
    """An Argo Rollout, which makes ReplicaSets as a Deployment does."""

    spec: RolloutSpec = empty(RolloutSpec)


class BudgetSpec(Part):
    """Which pods a budget covers, and how many must stay up."""

    selector: LabelSelector | None = None
    min_available: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] = "IfHealthyBudget"


class BudgetStatus(Status):
    """What the disruption controller made of a budget."""

    expected_pods: Count = 0


class Budget(Object):
    """A PodDisruptionBudget. Its API version decides what an empty selector means."""

    api_version: Text = ""
    spec: BudgetSpec = empty(BudgetSpec)
    status: BudgetStatus = empty(BudgetStatus)
