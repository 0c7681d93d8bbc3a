"""Seeded random owners, pods in every state of health, and the disruption budgets over them."""

from random import Random

from conformance.client import Client, Object, collection

# Each pod of a case has a node to itself, so that a stop on a node means that pod.
NODES = [f"n{number}" for number in range(16)]
SPARE = "spare"
_VERSIONS = {"Job": "batch/v1", "ReplicationController": "v1"}
_KINDS = {"Deployment": 6, "StatefulSet": 6, "ReplicaSet": 1, "ReplicationController": 1, "Job": 2, "Pod": 1}
_STATES = {"ready": 30, "unready": 3, "starting": 1, "unbound": 1, "terminating": 1, "missing": 1, "finished": 1}
_PHASES = {"ready": "Running", "unready": "Running", "terminating": "Running", "finished": "Succeeded"}
_LIMITS: list[Object] = [
    {},
    *({"minAvailable": least} for least in (0, 1, 1, 2, 2, 3, 5, "0%", "34%", "50%", "75%", "100%")),
    *({"maxUnavailable": most} for most in (0, 1, 1, 1, 2, 3, 9, "0%", "10%", "25%", "50%", "100%")),
]
# It lifts the pin on a Job's pods, which leaves the budget alone to answer for them.
_EVICTABLE = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}


def node(name: str) -> Object:
    return {"kind": "Node", "metadata": {"name": name}, "status": {"allocatable": {"pods": 110}}}


def _reference(owner: Object) -> list[Object]:
    identity = {key: owner["metadata"][key] for key in ("name", "uid")}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **identity}]


class BudgetCase:
    """One namespace. No controller makes its pods, so they can be in any state and of any number."""

    def __init__(self, client: Client, seed: int) -> None:
        self._client, self.random = client, Random(seed)
        self.seed, self.namespace = seed, f"budget-{seed}"
        self._apps = [f"app{number}" for number in range(self.random.choice([1, 1, 2]))]
        self._nodes = iter(NODES)

    def _pick(self, weights: dict[str, int]) -> str:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def _create(self, kind: str, version: str, name: str, spec: Object, **metadata: object) -> Object:
        names = {"name": name, "namespace": self.namespace, **metadata}
        return self._client.create({"apiVersion": version, "kind": kind, "metadata": names, "spec": spec})

    def create_pods(self) -> None:
        self._client.create({"kind": "Namespace", "metadata": {"name": self.namespace}})
        for app in self._apps:
            kind, replicas = self._pick(_KINDS), self.random.randint(1, 6)
            metadata = {"labels": {"app": app, "tier": "back"}, "annotations": _EVICTABLE}
            spec: Object = {"containers": [{"name": "a", "image": "a"}]}
            spec |= {"restartPolicy": "Never"} if kind == "Job" else {}
            owner = self._owner(kind, app, replicas, {"metadata": metadata, "spec": spec})
            surplus = 1 if kind == "Deployment" and self.random.random() < 0.2 else 0
            for number in range(replicas + surplus):
                self._pod(f"{app}-{number}", spec, metadata | ({"ownerReferences": owner} if owner else {}))

    def _owner(self, kind: str, app: str, replicas: int, template: Object) -> list[Object] | None:
        if kind == "Pod":
            return None
        selector = {"app": app} if kind == "ReplicationController" else {"matchLabels": {"app": app}}
        size = {"parallelism": replicas} if kind == "Job" else {"replicas": replicas, "selector": selector}
        spec = {"template": template, **size}
        owner = _reference(self._create(kind, _VERSIONS.get(kind, "apps/v1"), app, spec))
        if kind == "Deployment":
            return _reference(self._create("ReplicaSet", "apps/v1", f"{app}-r", spec, ownerReferences=owner))
        return owner

    def _pod(self, name: str, spec: Object, metadata: Object) -> None:
        state = self._pick(_STATES)
        if state == "missing":
            return
        self._create(
            "Pod", "v1", name, spec | ({} if state == "unbound" else {"nodeName": next(self._nodes)}), **metadata
        )
        path = f"{collection('Pod', self.namespace)}/{name}"
        if state in _PHASES:
            ready = {"type": "Ready", "status": str(state in ("ready", "terminating"))}
            self._client.request(
                "PATCH", f"{path}/status", {"status": {"phase": _PHASES[state], "conditions": [ready]}}
            )
        if state == "terminating":
            self._client.request("DELETE", path)

    def create_budgets(self) -> None:
        selectors = [{"app": self._apps[0]}, {"app": self._apps[-1]}, {"tier": "back"}, {}]
        for number in range(self.random.choice([1, 1, 1, 1, 1, 2])):
            spec = {"selector": {"matchLabels": self.random.choice(selectors)}, **self.random.choice(_LIMITS)}
            if self.random.random() < 0.25:
                spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
            self._create("PodDisruptionBudget", "policy/v1", f"guard{number}", spec)
