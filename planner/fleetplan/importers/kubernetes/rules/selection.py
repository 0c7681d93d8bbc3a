"""Label and namespace selectors as workload selectors, and the groups that they take."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fleetplan.importers.kubernetes.labels import NAMESPACE, TERMINATING
from fleetplan.importers.kubernetes.pods.groups import Group
from fleetplan.importers.kubernetes.reading.cluster import Cluster
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import Object, PodSpec
from fleetplan.importers.kubernetes.schema.scheduling import LabelSelector, PodTerm, SpreadConstraint
from fleetplan_models.selectors import Expression, WorkloadSelector

_NAMESPACE_NAME = "kubernetes.io/metadata.name"


def keys_of(selector: LabelSelector | None) -> list[str]:
    return [*selector.match_labels, *(each.key for each in selector.match_expressions)] if selector else []


def labels_read_by(spec: PodSpec) -> Iterator[str]:
    for term in (*spec.affinity.pod_affinity.terms, *spec.affinity.pod_anti_affinity.terms):
        yield from (*keys_of(term.label_selector), *term.match_label_keys, *term.mismatch_label_keys)
    for spread in spec.topology_spread_constraints:
        yield from (*keys_of(spread.label_selector), *spread.match_label_keys)


def in_namespace(namespace: str) -> Expression:
    return Expression(key=NAMESPACE, values=(namespace,))


def own_values(rule: PodTerm | SpreadConstraint, group: Group) -> list[Expression]:
    """Return the tests that compare a label with the pod's own. One that the pod lacks is ignored."""
    own = group.labels
    tests = [Expression(key=key, values=(own[key],)) for key in rule.match_label_keys if key in own]
    unlike = rule.mismatch_label_keys if isinstance(rule, PodTerm) else ()
    return tests + [Expression(key=key, operator="NotIn", values=(own[key],)) for key in unlike if key in own]


def workload_selector(tests: Iterable[Expression]) -> WorkloadSelector:
    labels: dict[str, str] = {}
    match = []
    for test in dict.fromkeys(tests):
        if test.operator == "In" and len(test.values) == 1 and test.key not in labels:
            labels[test.key] = test.values[0]
        else:
            match.append(test)
    fields: dict[str, Any] = {"labels": labels, "match": match}
    return WorkloadSelector(**{name: value for name, value in fields.items() if value})


class Selection:
    """An index of the groups by label, which answers pod and namespace selectors."""

    def __init__(self, cluster: Cluster, groups: Sequence[Group]) -> None:
        self._groups = groups
        self._labelled: dict[tuple[str, str], list[Group]] = defaultdict(list)
        for group in groups:
            for label in group.labels.items():
                self._labelled[label].append(group)
        given = {entry.name: entry.body.metadata.labels for entry in cluster.of("Namespace", Object).values()}
        self._unlabelled = {group.owner.namespace for group in groups} - given.keys()
        self._namespaces = {name: given.get(name, {}) | {_NAMESPACE_NAME: name} for name in {*given, *self._unlabelled}}
        self._taken: dict[tuple[Expression, ...], list[Group]] = {}

    def taken_by(self, tests: Sequence[Expression]) -> list[Group]:
        key = tuple(tests)
        if key not in self._taken:
            holders = [
                [self._labelled.get((test.key, value), []) for value in dict.fromkeys(test.values)]
                for test in tests
                if test.operator == "In"
            ]
            fewest = min(holders, key=lambda lists: sum(map(len, lists)), default=[self._groups])
            self._taken[key] = [group for groups in fewest for group in groups if takes(tests, group)]
        return self._taken[key]

    def lasting(self, tests: Sequence[Expression]) -> list[Expression]:
        """Return tests that take the same pods but for those that are being deleted."""
        leaving = any(group.leaving for group in self.taken_by(tests))
        return [*tests, Expression(key=TERMINATING, operator="DoesNotExist")] if leaving else list(tests)

    def tests_of(self, term: PodTerm, group: Group, site: Site, field: str) -> list[Expression]:
        """Return the tests by which an affinity term takes pods."""
        # Every workload has a namespace, so this takes none.
        nothing = [Expression(key=NAMESPACE, operator="DoesNotExist")]
        if term.label_selector is None:
            return nothing
        tests = [*term.label_selector.expressions(), *own_values(term, group)]
        if term.namespace_selector is None:
            names = set(term.namespaces or [group.owner.namespace])
        elif wanted := term.namespace_selector.expressions():
            if self._unlabelled and any(test.key != _NAMESPACE_NAME for test in wanted):
                site.lose(f"{field}.namespaceSelector", "Namespaces that are not in the input count as unlabelled")
            names = set(term.namespaces) | {
                name
                for name, labels in self._namespaces.items()
                if all(test.accepts(labels.get(test.key)) for test in wanted)
            }
        else:
            return tests
        return [*tests, Expression(key=NAMESPACE, values=tuple(sorted(names)))] if names else nothing


def takes(tests: Iterable[Expression], group: Group) -> bool:
    return all(test.accepts(group.labels.get(test.key)) for test in tests)
