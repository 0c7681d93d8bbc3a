"""The `tags` of a Kubernetes application, which Juju turns into node and pod affinities."""

from collections.abc import Sequence
from dataclasses import dataclass

from fleetplan.importers.findings import Findings
from fleetplan_models.fleet import Origin
from fleetplan_models.relations import Colocation, Separation
from fleetplan_models.selectors import Expression, WorkloadSelector

# The label by which a pod names its application.
APPLICATION = "app.kubernetes.io/name"
_TOPOLOGY_KEY = "topology-key"
_DOMAINS = {
    "kubernetes.io/hostname": "machine",
    "topology.kubernetes.io/zone": "zone",
    "failure-domain.beta.kubernetes.io/zone": "zone",
}


@dataclass(frozen=True)
class Affinities:
    """The nodes that an application's pods need, and the pods that they join or avoid."""

    nodes: tuple[Expression, ...] = ()
    colocate_with: tuple[Colocation, ...] = ()
    separate_from: tuple[Separation, ...] = ()


def _expression(key: str, values: str, negated: bool) -> Expression:
    alternatives = tuple(value.strip() for value in values.split("|"))
    return Expression(key=key, operator="NotIn" if negated else "In", values=alternatives)


def _by_subject(tags: Sequence[str], where: Origin, findings: Findings) -> dict[str, list[Expression]]:
    """Sort `[^][node.|pod.|anti-pod.]KEY=A|B` tags by what they are about."""
    found: dict[str, list[Expression]] = {"node": [], "pod": [], "anti-pod": []}
    for tag in tags:
        key, _, values = tag.removeprefix("^").partition("=")
        prefix, dot, rest = key.partition(".")
        subject, key = (prefix, rest) if dot and prefix in found else ("node", key)
        if tag.count("=") != 1 or not key:
            findings.error(where, f"the tag {tag!r} should be key=value in a Kubernetes bundle")
        else:
            found[subject].append(_expression(key, values, tag.startswith("^")))
    return found


def _peers(terms: Sequence[Expression], where: Origin, findings: Findings) -> list[tuple[WorkloadSelector, str]]:
    """Return the pods that some terms select and the domain that they count in, or nothing."""
    if not terms:
        return []
    keys = [term.values[0] for term in terms if term.key == _TOPOLOGY_KEY]
    tests = tuple(term for term in terms if term.key != _TOPOLOGY_KEY)
    if not keys:
        findings.error(where, f"pod. and anti-pod. tags need a {_TOPOLOGY_KEY}, or Kubernetes refuses the pod")
    elif keys[-1] not in _DOMAINS or any(test.key != APPLICATION for test in tests):
        findings.lose(where, f"a pod affinity is checked only on {APPLICATION}, by host name or by zone")
    else:
        return [(WorkloadSelector(match=tests), _DOMAINS[keys[-1]])]
    return []


def read_affinities(tags: Sequence[str], where: Origin, findings: Findings, *, buying: bool) -> Affinities:
    """Read an application's tags.

    Args:
        tags: The items of its `tags` constraint.
        where: The constraint's place, for messages.
        findings: Where to report mistakes and what is left out.
        buying: Whether the nodes come from a catalog, and so have no labels.
    """
    terms = _by_subject(tags, where, findings)
    if buying and terms["node"]:
        findings.lose(where, f"{', '.join(map(str, terms['node']))} is not checked: a catalog's types have no labels")
    return Affinities(
        nodes=() if buying else tuple(terms["node"]),
        colocate_with=tuple(
            Colocation(selector=pods, over=over) for pods, over in _peers(terms["pod"], where, findings)
        ),
        separate_from=tuple(
            Separation(selector=pods, over=over) for pods, over in _peers(terms["anti-pod"], where, findings)
        ),
    )
