"""Disruption budgets, and the Eviction API that enforces them."""

from collections import defaultdict
from collections.abc import Sequence
from http import HTTPStatus

from fleetplan.importers.kubernetes.client import Api, ApiError
from fleetplan.operations.execute.kubernetes.objects import Pod, Resource, find, path_of
from fleetplan.operations.execute.kubernetes.scheduling import selects
from fleetplan.operations.execute.waiting import ExecutionError
from fleetplan_models.words import listed


class Budget(Resource):
    """A PodDisruptionBudget."""

    def covers(self, pod: Pod) -> bool:
        selector = self.field("spec", "selector")
        return selector is not None and selects(selector, pod.labels)

    def objection(self, api: Api, going: Sequence[Pod]) -> str | None:
        """Say why these pods may not go. The rest are counted here, since the budget's own count lags."""
        if (self.field("status", "observedGeneration") or 0) < (self.field("metadata", "generation") or 0):
            return f"the disruption budget {self} has changed, and its controller has not yet read it"
        exact = self.field("spec", "selector", "matchLabels") or {}
        selector = ",".join(f"{key}={value}" for key, value in exact.items())
        pods = map(Pod, api.items(path_of("pods", self.namespace), labelSelector=selector))
        lost = {pod.name for pod in going} | set(self.field("status", "disruptedPods") or ())
        left = sum(1 for pod in pods if pod.ready and self.covers(pod) and pod.name not in lost)
        needed = self.field("status", "desiredHealthy") or 0
        if left >= needed:
            return None
        names = listed(pod.name for pod in going)
        return f"the disruption budget {self} needs {needed} healthy pods, and would have {left} without {names}"


def _budgets_in(api: Api, namespace: str) -> list[Budget]:
    return list(map(Budget, api.items(path_of("poddisruptionbudgets", namespace, group="policy"))))


def budgets_over(api: Api, pod: Pod) -> list[Budget]:
    """Return the budgets that count a pod."""
    return [budget for budget in _budgets_in(api, pod.namespace) if budget.covers(pod)]


def objection_to_losing(api: Api, pods: Sequence[Pod]) -> str | None:
    """Say which budget would be broken if these pods went down together, by other means than an eviction."""
    serving = defaultdict(list)
    for pod in pods:
        if pod.ready:
            serving[pod.namespace].append(pod)
    for namespace, members in serving.items():
        for budget in _budgets_in(api, namespace):
            going = [pod for pod in members if budget.covers(pod)]
            if going and (objection := budget.objection(api, going)):
                return objection
    return None


def evict(api: Api, pod: Pod, *, dry_run: bool = False) -> str | None:
    """Ask for a pod's eviction. Return the refusal, if it is one that may pass.

    Raises:
        ExecutionError: It is refused for good, as under two budgets or by an admission policy.
    """
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        # A StatefulSet's next pod has the same name.
        "deleteOptions": {"preconditions": {"uid": pod.uid}, "dryRun": ["All"] if dry_run else []},
    }
    answers = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.INTERNAL_SERVER_ERROR)
    try:
        api.send("POST", f"{pod.path}/eviction", eviction, final=answers)
    except ApiError as error:
        refusal = f"the eviction of pod {pod} is refused: {error}"
        if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):
            return refusal if (still := find(api, pod)) and still.active else None
        if error.status == HTTPStatus.TOO_MANY_REQUESTS:
            return refusal
        if not error.status:
            raise
        raise ExecutionError(refusal) from None
    return None
