"""The objects that make pods, and the budgets that guard them."""

from typing import Literal

from pydantic import StrictBool

from fleetplan.importers.kubernetes.schema.base import Count, CountOrPercent, Key, Open, Part, Text, empty
from fleetplan.importers.kubernetes.schema.pods import Object, Pod
from fleetplan.importers.kubernetes.schema.scheduling import LabelSelector
from fleetplan.importers.kubernetes.schema.storage import ClaimSpec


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


class Condition(Open):
    """One fact that a controller reports, such as that a Job is complete."""

    type: Text = ""
    status: Text = ""


class ControllerStatus(Open):
    """How far a Job has come."""

    succeeded: Count = 0
    conditions: tuple[Condition, ...] = ()


class Controller(Object):
    """Any object that makes pods from a template."""

    spec: ControllerSpec
    status: ControllerStatus = empty(ControllerStatus)


class BudgetSpec(Part):
    """Which pods a budget covers, and how many must stay up."""

    UNREAD = "unhealthyPodEvictionPolicy"
    selector: LabelSelector | None = None
    min_available: CountOrPercent | None = None
    max_unavailable: CountOrPercent | None = None


class Budget(Object):
    """A PodDisruptionBudget. Its API version decides what an empty selector means."""

    api_version: Text = ""
    spec: BudgetSpec = empty(BudgetSpec)
