"""The objects that resize workloads and make nodes."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fleetplan.importers.kubernetes.schema.base import Amounts, Count, Key, Open, Text, empty
from fleetplan.importers.kubernetes.schema.controllers import Target
from fleetplan.importers.kubernetes.schema.pods import Object
from fleetplan.importers.kubernetes.schema.scheduling import Taint
from fleetplan_models.selectors import Expression


class AutoscalerSpec(Open):
    """What a HorizontalPodAutoscaler scales, and between which counts."""

    scale_target_ref: Target
    min_replicas: Count = 1
    max_replicas: Count


class Autoscaler(Object):
    """A HorizontalPodAutoscaler."""

    spec: AutoscalerSpec


class ScaledObjectSpec(Open):
    """What KEDA scales, and between which counts."""

    scale_target_ref: Target
    min_replica_count: Count = 0
    max_replica_count: Count = 100


class ScaledObject(Object):
    """A KEDA autoscaler, which can also scale to no pods."""

    spec: ScaledObjectSpec


class UpdatePolicy(Open):
    """Whether a VerticalPodAutoscaler acts, or only advises."""

    update_mode: Any = "Auto"


class VerticalSpec(Open):
    """What a VerticalPodAutoscaler resizes."""

    target_ref: Target
    update_policy: UpdatePolicy = empty(UpdatePolicy)


class ContainerRecommendation(Open):
    """The requests that a container is given when its pod is made."""

    container_name: Text = ""
    target: Amounts = Field(default_factory=dict)


class Recommendation(Open):
    """The requests of each container."""

    container_recommendations: tuple[ContainerRecommendation, ...] = ()


class VerticalStatus(Open):
    """What a VerticalPodAutoscaler has worked out."""

    recommendation: Recommendation = empty(Recommendation)


class VerticalAutoscaler(Object):
    """A VerticalPodAutoscaler."""

    spec: VerticalSpec
    status: VerticalStatus = empty(VerticalStatus)


class PoolRequirement(Open):
    """A test of a label of the nodes that a NodePool may launch."""

    key: Key
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        self.accepts(None)
        return self

    def accepts(self, value: str | None) -> bool:
        if self.operator not in ("Gte", "Lte"):
            return Expression(key=self.key, operator=self.operator, values=self.values).accepts(value)
        beyond = Expression(key=self.key, operator="Gt" if self.operator == "Gte" else "Lt", values=self.values)
        return beyond.accepts(value) or value in self.values


class NodeClaimSpec(Open):
    """What a launched node is, and the taints that it keeps."""

    requirements: tuple[PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()


class NodeTemplate(Object):
    """What each node of a NodePool is launched from."""

    spec: NodeClaimSpec = empty(NodeClaimSpec)


class NodeBudget(Open):
    """How many of a NodePool's nodes may be disrupted at once, when, and why."""

    nodes: Any = None
    schedule: Any = None
    reasons: tuple[Text, ...] = ()


class Disruption(Open):
    """When Karpenter may take a NodePool's nodes away."""

    budgets: tuple[NodeBudget, ...] = ()


class NodePoolSpec(Open):
    """What a NodePool launches, and how much of it."""

    template: NodeTemplate = empty(NodeTemplate)
    limits: Amounts = Field(default_factory=dict)
    disruption: Disruption = empty(Disruption)
    # A static pool keeps this many nodes.
    replicas: Count | None = None


class NodePool(Object):
    """A Karpenter NodePool."""

    spec: NodePoolSpec = empty(NodePoolSpec)
