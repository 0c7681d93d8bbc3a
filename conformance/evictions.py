"""Ask the real eviction API whether a pod may go, and the verifier whether an imported fleet lets it stop first."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from conformance.client import Client, ControlPlaneError, Object, RefusalError, collection
from conformance.control_plane import control_plane
from conformance.random_budgets import NODES, SPARE, BudgetCase, node
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.importers.kubernetes import import_kubernetes_objects
from fleetplan.verifier import broken_rules
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action

_KINDS = ("Pod", "Deployment", "ReplicaSet", "StatefulSet", "ReplicationController", "Job", "PodDisruptionBudget")
# The first is a spent budget, and the second a pod under several.
_REFUSALS = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.INTERNAL_SERVER_ERROR)
_PATIENCE_SECONDS = 120
_SETTLING_SECONDS = 1


@dataclass(frozen=True)
class Eviction:
    """One question, and both answers."""

    seed: int
    objects: list[Object]
    # The pods that were evicted before, and last the one in question.
    pods: tuple[str, ...]
    allowed: bool
    # Why the fleet does not let it stop, if it does not.
    objections: list[str]

    @property
    def agrees(self) -> bool:
        return self.allowed != bool(self.objections)


def _evict(client: Client, namespace: str, pod: str, *, dry_run: bool) -> bool:
    path = f"{collection('Pod', namespace)}/{pod}/eviction{'?dryRun=All' if dry_run else ''}"
    try:
        client.request("POST", path, {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}})
    except RefusalError as refusal:
        if refusal.status not in _REFUSALS:
            raise
        return False
    return True


def _objections(fleet: Fleet, pods: Sequence[str]) -> list[str]:
    """Verify a plan that stops these pods one by one, and only then starts what is missing on the spare node."""
    placement: dict[str, tuple[str, ...]] = {}
    stops: dict[str, Action] = {}
    for workload in resolve_fleet(fleet).workloads:
        running = dict(zip(workload.spec.replica_names, workload.spec.running, strict=True))
        staying = [machine for pod, machine in running.items() if pod not in pods]
        placement[workload.name] = tuple(staying + [SPARE] * workload.high)[: workload.high]
        stops |= {pod: Action(action="stop", workload=workload.name, machine=running[pod]) for pod in running}
    plan = Plan(status="feasible", placement=placement, waves=tuple((stops[pod],) for pod in pods))
    return [each.message for each in broken_rules(fleet, plan) if each.rule in ("movable", "disruption_budgets")]


def _import(case: BudgetCase, objects: list[Object]) -> Fleet:
    fleet = import_kubernetes_objects([*map(node, (*NODES, SPARE)), *objects], case.namespace).fleet
    # The pace that an owner's several workloads share is the import's own, and no budget of the cluster.
    own = [each for each in fleet.disruption_budgets if (each.name or "").startswith(f"{case.namespace}/")]
    return fleet.replace(disruption_budgets=own)


def _compare(client: Client, case: BudgetCase, objects: list[Object]) -> Iterator[Eviction]:
    """Ask about each pod alone, and then evict the ready ones in turn, each after those that were allowed."""
    fleet = _import(case, objects)
    # A pod with no owner stays whatever its budget allows, and one that is being deleted needs no eviction.
    owned = [each for each in fleet.workloads if each.kind != "Pod" and each.declared_replicas != 0]
    nodes = {pod: machine for each in owned for pod, machine in zip(each.replica_names, each.running, strict=True)}
    outdated = {old.machine for each in owned for old in each.outdated}
    unready = {machine for each in owned for machine in each.unready}
    for pod, machine in nodes.items():
        if machine not in outdated:
            allowed = _evict(client, case.namespace, pod, dry_run=True)
            yield Eviction(case.seed, objects, (pod,), allowed, _objections(fleet, [pod]))
    ready = [pod for pod, machine in nodes.items() if machine not in unready]
    gone: list[str] = []
    for pod in case.random.sample(ready, len(ready)):
        allowed = _evict(client, case.namespace, pod, dry_run=False)
        if gone:
            yield Eviction(case.seed, objects, (*gone, pod), allowed, _objections(fleet, [*gone, pod]))
        gone += [pod] if allowed else []


def _wait_for_budgets(client: Client) -> None:
    deadline, last = time.monotonic() + _PATIENCE_SECONDS, None
    while time.monotonic() < deadline:
        statuses = [each["status"] for each in client.request("GET", collection("PodDisruptionBudget", None))["items"]]
        if statuses == last and all(status.get("conditions") for status in statuses):
            return
        last = statuses
        time.sleep(_SETTLING_SECONDS)
    raise ControlPlaneError("the disruption controller did not work out every budget")


def _dump(client: Client) -> dict[str, list[Object]]:
    """Return the objects of each namespace. A budget's status holds the answer, so it is left out."""
    objects = defaultdict(list)
    for kind in _KINDS:
        for item in client.request("GET", collection(kind, None))["items"]:
            hidden = {"status": None} if kind == "PodDisruptionBudget" else {}
            objects[item["metadata"]["namespace"]].append(item | {"kind": kind} | hidden)
    return objects


def compare_evictions(seeds: range) -> Iterator[Eviction]:
    """Yield every question of some random cases, put to a control plane that this starts and stops."""
    with control_plane() as plane:
        cases = [BudgetCase(plane.client, seed) for seed in seeds]
        for case in cases:
            case.create_pods()
            case.create_budgets()
        with plane.controllers("disruption"):
            _wait_for_budgets(plane.client)
            objects = _dump(plane.client)
            for case in cases:
                yield from _compare(plane.client, case, objects[case.namespace])
