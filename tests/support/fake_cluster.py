"""A cluster in memory: an API server whose controllers, scheduler and kubelets settle after every write.

It is a quick model of what `make rehearse` checks on the real programs. Every pod is in the namespace `shop`, and asks
only for CPU.
"""

from collections import Counter, defaultdict
from copy import deepcopy
from itertools import count
from threading import RLock

from fleetplan.importers.kubernetes.client import Reply

HASH, COST = "pod-template-hash", "controller.kubernetes.io/pod-deletion-cost"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Killed(BaseException):
    """The process is gone, so none of its requests arrives."""


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    changed = {key: merged((old or {}).get(key), value) for key, value in patch.items()}
    return {key: value for key, value in {**(old or {}), **changed}.items() if value is not None}


def app_of(pod):
    return pod["metadata"]["labels"]["app"]


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_ready(pod):
    return {"type": "Ready", "status": "True"} in pod["status"].get("conditions", ())


def cpu_of(pod):
    return sum(int(each["resources"]["requests"]["cpu"]) for each in pod["spec"]["containers"])


def reference(kind, owner):
    metadata = owner["metadata"]
    return {"apiVersion": "apps/v1", "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": True}


class FakeCluster:
    def __init__(self):
        self.objects = defaultdict(dict)
        self.nodes, self.pods = self.objects["nodes"], self.objects["pods"]
        self.replicas, self.fewest, self.stopped = Counter(), {}, Counter()
        self.writes, self.dies_after, self.denied = [], None, set()
        self.is_broken = lambda pod: False
        self.admit = lambda pod: pod
        self._serial, self._lock = count(1), RLock()

    def put(self, plural, body):
        number = next(self._serial)
        born = {"uid": f"uid-{number}", "creationTimestamp": f"2030-01-01T00:00:00.{number:06}Z"}
        scope = {} if plural == "nodes" else {"namespace": "shop"}
        body = {"status": {}, **deepcopy(body)}
        body["metadata"] = born | scope | body["metadata"] | {"resourceVersion": str(number)}
        self.objects[plural][body["metadata"]["name"]] = body
        return body

    def add_node(self, name, labels=None, cpu=4):
        labels = {"node.kubernetes.io/instance-type": "large", "topology.kubernetes.io/zone": "a", **(labels or {})}
        status = {"allocatable": {"cpu": str(cpu), "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]}
        self.put("nodes", {"metadata": {"name": name, "labels": labels}, "spec": {}, "status": status})

    def add_owner(self, kind, app, on, cpu=1, **pod_spec):
        labels = {"app": app} | ({HASH: "h"} if kind == "Deployment" else {})
        containers = [{"name": "app", "resources": {"requests": {"cpu": str(cpu)}}}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **pod_spec}}
        spec = {"replicas": len(on), "selector": {"matchLabels": labels}, "template": template}
        owner = self.put(f"{kind.lower()}s", {"metadata": {"name": app}, "spec": spec})
        if kind == "Deployment":
            metadata = {"name": f"{app}-h", "ownerReferences": [reference(kind, owner)]}
            kind, owner = "ReplicaSet", self.put("replicasets", {"metadata": metadata, "spec": spec})
        for ordinal, node in enumerate(on):
            self._make_pod(kind, owner, ordinal)["spec"]["nodeName"] = node
        self.replicas[app] = self.fewest[app] = len(on)
        self.settle()

    def set_budget(self, app, needed, name=None):
        spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": needed}
        budget = {"metadata": {"name": name or app}, "spec": spec, "status": {"desiredHealthy": needed}}
        self.put("poddisruptionbudgets", budget)

    def ready(self):
        return Counter(app_of(pod) for pod in self.pods.values() if is_ready(pod))

    def seats(self):
        return {
            app: sorted(str(node_of(pod)) for pod in self.pods.values() if app_of(pod) == app) for app in self.replicas
        }

    def nodes_with(self, field):
        return {name for name, node in self.nodes.items() if node["spec"].get(field)}

    def _make_pod(self, kind, owner, suffix):
        pod = deepcopy(owner["spec"]["template"])
        pod["metadata"] |= {
            "name": f"{owner['metadata']['name']}-{suffix}",
            "ownerReferences": [reference(kind, owner)],
        }
        return self.put("pods", self.admit(pod) | {"status": {"phase": "Pending"}})

    def end(self, name):
        pod = self.pods.pop(name)
        self.stopped[app_of(pod)] += is_ready(pod)
        self.fewest[app_of(pod)] = min(self.fewest[app_of(pod)], self.ready()[app_of(pod)])

    def _settle_replica_set(self, owner):
        ours, selected = [reference("ReplicaSet", owner)], owner["spec"]["selector"]["matchLabels"].items()
        pods = [pod for pod in self.pods.values() if selected <= pod["metadata"]["labels"].items()]
        pods = [pod for pod in pods if pod["metadata"].setdefault("ownerReferences", ours) == ours]
        for _ in range(owner["spec"]["replicas"] - len(pods)):
            self._make_pod("ReplicaSet", owner, next(self._serial))

        def worth(pod):
            return bool(node_of(pod)), is_ready(pod), int(pod["metadata"].get("annotations", {}).get(COST, 0))

        # Among equals, the newest goes first.
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)
        for pod in sorted(pods, key=worth)[: max(0, len(pods) - owner["spec"]["replicas"])]:
            self.end(pod["metadata"]["name"])

    def _free(self, name):
        used = sum(cpu_of(pod) for pod in self.pods.values() if node_of(pod) == name)
        return int(self.nodes[name]["status"]["allocatable"]["cpu"]) - used

    def _takes(self, name, pod):
        spec, tolerations = self.nodes[name]["spec"], pod["spec"].get("tolerations", [])
        terms = pod["spec"].get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", ())
        is_pinned_away = any(name not in field["values"] for term in terms for field in term.get("matchFields", ()))
        is_barred = spec.get("unschedulable") or any(taint not in tolerations for taint in spec.get("taints", ()))
        return not is_pinned_away and not is_barred and self._free(name) >= cpu_of(pod)

    def settle(self):
        for owner in self.objects["replicasets"].values():
            self._settle_replica_set(owner)
        for name, owner in self.objects["statefulsets"].items():
            for ordinal in range(owner["spec"]["replicas"]):
                if f"{name}-{ordinal}" not in self.pods:
                    self._make_pod("StatefulSet", owner, ordinal)
        for pod in self.pods.values():
            if not node_of(pod) and (fitting := [name for name in self.nodes if self._takes(name, pod)]):
                pod["spec"]["nodeName"] = max(fitting, key=self._free)
            if node_of(pod):
                ready = {"type": "Ready", "status": str(not self.is_broken(pod))}
                pod["status"] = {"phase": "Running", "conditions": [ready]}

    def _list(self, plural, query):
        labels = dict(pair.split("=") for pair in query.get("labelSelector", "").split(",") if pair).items()
        _, _, node = query.get("fieldSelector", "").partition("spec.nodeName=")
        found = (each for each in self.objects[plural].values() if labels <= each["metadata"].get("labels", {}).items())
        return Reply(200, {"items": [each for each in found if not node or node_of(each) == node]})

    def _evict(self, pod, options):
        app = app_of(pod)
        budgets = self.objects["poddisruptionbudgets"].values()
        floors = [
            each["spec"]["minAvailable"] for each in budgets if each["spec"]["selector"]["matchLabels"]["app"] == app
        ]
        if len(floors) > 1:
            return Reply(500, {"message": "This pod has more than one PodDisruptionBudget"})
        if floors and is_ready(pod) and self.ready()[app] <= floors[0]:
            return Reply(429, {"message": "Cannot evict pod as it would violate the pod's disruption budget."})
        if not options["dryRun"]:
            self.end(pod["metadata"]["name"])
        return Reply(201, {})

    def _create(self, plural, body):
        if body["metadata"]["name"] in self.objects[plural]:
            return Reply(409, {})
        return Reply(
            201, self.put(plural, self.admit(body) | {"status": {"phase": "Pending"}} if plural == "pods" else body)
        )

    def _change(self, method, plural, old, body):
        name = old["metadata"]["name"]
        if method == "POST":
            return self._evict(old, body["deleteOptions"])
        if method == "DELETE":
            assert plural != "nodes" and "gracePeriodSeconds" not in body
            self.end(name) if plural == "pods" else self.objects[plural].pop(name)
            return Reply(200, {})
        assert plural in ("nodes", "pods", "leases"), "no owner is ever edited"
        if body["metadata"].get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            return Reply(409, {})
        return Reply(200, self.put(plural, merged(old, body)))

    def _answer(self, method, path, query, body):
        parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
        plural, *rest = parts[2:] if parts[0] == "namespaces" and len(parts) > 2 else parts
        if plural == "selfsubjectaccessreviews":
            asked = body["spec"]["resourceAttributes"]
            return Reply(201, {"status": {"allowed": (asked["verb"], asked["resource"]) not in self.denied}})
        old = self.objects[plural].get(rest[0]) if rest else None
        if rest and old is None:
            return Reply(404, {})
        if method == "GET":
            return Reply(200, old) if rest else self._list(plural, query)
        self.writes.append((method, plural, *rest))
        reply = self._change(method, plural, old, body) if rest else self._create(plural, body)
        self.settle()
        return reply

    def __call__(self, method, path, query, body):
        with self._lock:
            if self.dies_after is not None and len(self.writes) >= self.dies_after:
                raise Killed
            return deepcopy(self._answer(method, path, query, body))
