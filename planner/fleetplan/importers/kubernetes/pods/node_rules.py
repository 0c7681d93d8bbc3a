"""Node selectors, node affinity and tolerations as `required` and `prefer`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from fleetplan.importers.kubernetes.labels import NodeKeys
from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.nodes.nodes import DEATHS
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import NodeSelector, NodeTerm
from fleetplan_models.errors import InputError
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Preference, Required

Term = tuple[Expression, ...]
NO_MACHINE = Expression(key="machine", operator="DoesNotExist")
# As much as the strongest preference that a pod can state.
_SOFT_TAINT_WEIGHT = Decimal(100)
_MAX_TERMS = 4096
_DEAD = {(key, "NoExecute") for key in DEATHS}


@dataclass
class NodeFilter:
    """A `required` in the making."""

    labels: dict[str, str] = field(default_factory=dict)
    match: list[Expression] = field(default_factory=list)
    match_any: list[Term] = field(default_factory=list)
    tolerates: list[str] = field(default_factory=list)
    gpu_models: tuple[str, ...] = ()

    def require_any(self, terms: Sequence[Term], site: Site) -> None:
        """Also ask that one of these terms holds."""
        terms = list(dict.fromkeys(terms))
        if len(terms) <= 1:
            self.match += terms[0] if terms else [NO_MACHINE]
        elif len(terms) * len(self.match_any) > _MAX_TERMS:
            raise InputError(site.diagnostic("volumes", f"combine into more than {_MAX_TERMS} node selector terms"))
        elif terms != self.match_any:
            self.match_any = [tuple(dict.fromkeys(old + new)) for old in self.match_any or [()] for new in terms]

    def required(self) -> Required:
        fields: dict[str, Any] = vars(self) | {"match": tuple(dict.fromkeys(self.match))}
        return Required(**{name: value for name, value in fields.items() if value})


def _term(term: NodeTerm, keys: NodeKeys) -> Term:
    labels = (each.expression(keys.selecting(each.key)) for each in term.match_expressions)
    return (*labels, *(each.expression("machine") for each in term.match_fields))


def node_terms(selector: NodeSelector, keys: NodeKeys) -> list[Term]:
    """An empty term takes no node, so it is left out."""
    return [tests for term in selector.node_selector_terms if (tests := _term(term, keys))]


def node_filter(spec: PodSpec, machines: Machines, site: Site) -> NodeFilter:
    """Translate a pod's node selector, required node affinity and tolerations.

    Args:
        spec: The pod's spec.
        machines: What it can run on, for their label keys and taints.
        site: Where to report what is not carried over.
    """
    rules = NodeFilter()
    for label, value in sorted(spec.node_selector.items()):
        key = machines.keys.selecting(label)
        if key in ("machine", "zone", "region"):
            rules.match.append(Expression(key=key, values=(value,)))
        else:
            rules.labels[key] = value
    if selector := spec.affinity.node_affinity.required:
        rules.require_any(node_terms(selector, machines.keys), site)
    # Every pod is given a few minutes on a dead node, which is no leave to run there.
    tolerated = [each for each in machines.tolerated(spec.tolerations) if (each.key, each.effect) not in _DEAD]
    rules.tolerates = [str(taint) for taint in tolerated if taint.effect != "PreferNoSchedule"]
    for taint in tolerated:
        if taint.effect == "NoExecute" and all(
            each.toleration_seconds is not None for each in spec.tolerations if each.tolerates(taint)
        ):
            site.lose("tolerations", f"{taint} is tolerated only for a time; the import tolerates it for good")
    return rules


def preferences(spec: PodSpec, machines: Machines) -> list[Preference]:
    """Translate preferred node affinity, and the PreferNoSchedule taints that the pod does not tolerate."""
    preferred = [
        Preference(match=tests, weight=Decimal(each.weight))
        for each in spec.affinity.node_affinity.preferred
        if (tests := _term(each.preference, machines.keys))
    ]
    tolerated = {str(taint) for taint in machines.tolerated(spec.tolerations)}
    return preferred + [
        Preference(match=(Expression(key=name, operator="DoesNotExist"),), weight=_SOFT_TAINT_WEIGHT)
        for name in machines.soft_taints
        if name not in tolerated
    ]
