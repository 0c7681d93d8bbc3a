"""Put the same question to the scheduler and to `explain`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from conformance.client import Object
from conformance.oracle import SANDBOX, Oracle, fixtures
from conformance.random_nodes import random_nodes
from conformance.random_pods import PodMaker
from fleetplan.explainer.explain import explain
from fleetplan.importers.kubernetes import import_kubernetes_objects

PODS_PER_CLUSTER = 8


@dataclass(frozen=True)
class Comparison:
    """The nodes that the scheduler finds feasible for a pod, beside those that `explain` does."""

    # The cluster, and last the pod in question.
    objects: list[Object]
    scheduler: set[str]
    # The rules that block the pod on each node, by `explain`.
    blocking: dict[str, set[str]]

    @property
    def ours(self) -> set[str]:
        return {node for node, rules in self.blocking.items() if not rules}


def _on_node(pod: Object, node: str) -> Object:
    return pod | {"spec": pod["spec"] | {"nodeName": node}}


def compare(cluster: Sequence[Object], pod: Object, scheduler: set[str]) -> Comparison:
    """Import a cluster, and set `explain`'s verdicts on a pod beside the scheduler's.

    Args:
        cluster: The nodes and the pods that are bound to them.
        pod: The pod in question, which is imported as unbound.
        scheduler: The nodes that the scheduler found feasible for it.
    """
    objects = [*fixtures(), SANDBOX, *cluster, _on_node(pod, "")]
    # The scheduler does not know what an image was built for.
    fleet = import_kubernetes_objects(objects, "cluster").fleet.with_policy(multi_arch=True)
    metadata = pod["metadata"]
    owner = metadata.get("ownerReferences", [metadata])[0]["name"]
    verdicts = explain(fleet, f"{metadata['namespace']}/{owner}").machines
    return Comparison(objects, scheduler, {node: {each.rule for each in found} for node, found in verdicts.items()})


def compare_random_cluster(oracle: Oracle, seed: int) -> Iterator[Comparison]:
    """Yield one comparison for each pod that arrives. Those that fit stay, so the cluster fills up."""
    random = Random(seed)
    nodes = random_nodes(random)
    maker = PodMaker(random, nodes)
    residents = [maker.resident(f"resident-{number}") for number in range(random.randint(0, 3))]
    stored = oracle.reset(nodes + residents)
    # Half of the clusters are read as a dump, and half as manifests, to which no server has added defaults.
    dumped = seed % 2 == 0
    cluster = stored if dumped else nodes + residents
    for manifest in maker.arrivals(PODS_PER_CLUSTER):
        feasible, kept = oracle.ask(manifest, pick=random.randrange(1000))
        pod = kept if dumped else manifest
        yield compare(cluster, pod, feasible)
        if feasible:
            cluster.append(_on_node(pod, kept["spec"]["nodeName"]))
