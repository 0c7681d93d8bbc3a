"""Selectors, affinity, taints and spread."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fleetplan.importers.kubernetes.schema.base import Count, Key, Labels, Part, Text, Whole, empty
from fleetplan_models.selectors import Expression

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
Inclusion = Literal["Honor", "Ignore"]
Weight = Annotated[Whole, Field(ge=1, le=100)]
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Requirement(Part):
    """A test of one label."""

    key: Key
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        self.expression()
        return self

    def expression(self, key: str | None = None) -> Expression:
        return Expression(key=key or self.key, operator=self.operator, values=self.values)


class FieldRequirement(Requirement):
    """A test of a node's name, the only field that may be selected on."""

    key: Literal["metadata.name"]


class LabelSelector(Part):
    """Tests of labels, all of which must hold."""

    match_labels: Labels = Field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def expressions(self) -> list[Expression]:
        equal = [Expression(key=key, values=(value,)) for key, value in self.match_labels.items()]
        return equal + [each.expression() for each in self.match_expressions]


class NodeTerm(Part):
    """Tests of a node, all of which must hold."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[FieldRequirement, ...] = ()


class NodeSelector(Part):
    """Terms of which one must hold."""

    node_selector_terms: Annotated[tuple[NodeTerm, ...], Field(min_length=1)]


class PreferredNodeTerm(Part):
    """Nodes that a pod would rather be on, and by how much."""

    weight: Weight
    preference: NodeTerm = empty(NodeTerm)


class NodeAffinity(Part):
    """The nodes that a pod must be on, and those that it prefers."""

    required: Annotated[NodeSelector | None, Field(alias=REQUIRED)] = None
    preferred: Annotated[tuple[PreferredNodeTerm, ...], Field(alias=PREFERRED)] = ()


class PodTerm(Part):
    """Other pods, and the node label whose value a pod shares with them or avoids."""

    topology_key: Key
    label_selector: LabelSelector | None = None
    namespaces: tuple[Key, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[Key, ...] = ()
    mismatch_label_keys: tuple[Key, ...] = ()


class PreferredPodTerm(Part):
    """A pod term that is only a preference."""

    weight: Weight
    pod_affinity_term: PodTerm


class PodAffinity(Part):
    """Required and preferred pod terms, of affinity or of anti-affinity."""

    required: Annotated[tuple[PodTerm, ...], Field(alias=REQUIRED)] = ()
    preferred: Annotated[tuple[PreferredPodTerm, ...], Field(alias=PREFERRED)] = ()

    @property
    def terms(self) -> list[PodTerm]:
        return [*self.required, *(each.pod_affinity_term for each in self.preferred)]


class Affinity(Part):
    """A pod's rules about nodes and about other pods."""

    node_affinity: NodeAffinity = empty(NodeAffinity)
    pod_affinity: PodAffinity = empty(PodAffinity)
    pod_anti_affinity: PodAffinity = empty(PodAffinity)


class SpreadConstraint(Part):
    """A limit on how unevenly some pods may lie over the values of a node label."""

    max_skew: Annotated[Count, Field(ge=1)]
    topology_key: Key
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[Key, ...] = ()
    min_domains: Count = 1
    node_affinity_policy: Inclusion = "Honor"
    node_taints_policy: Inclusion = "Ignore"

    @property
    def hard(self) -> bool:
        return self.when_unsatisfiable == "DoNotSchedule"


class Taint(Part):
    """A mark on a node that repels the pods that do not tolerate it."""

    UNREAD = "timeAdded"
    key: Key
    value: Text = ""
    effect: Effect

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Part):
    """A pattern of taints that do not repel a pod."""

    key: Text = ""
    operator: Literal["Equal", "Exists", ""] = "Equal"
    value: Text = ""
    effect: Literal[Effect, ""] = ""
    toleration_seconds: Whole | None = None

    @model_validator(mode="after")
    def _names_a_key(self) -> Self:
        if not self.key and self.operator != "Exists":
            raise ValueError("needs a key, or the operator Exists")
        return self

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )
