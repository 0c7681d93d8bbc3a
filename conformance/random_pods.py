"""Seeded random pods. They keep clear of the deliberate differences, which have cases of their own."""

from random import Random
from typing import Any

from conformance.client import Object
from conformance.oracle import NAMESPACES, REQUIRED
from conformance.random_nodes import CORDON, EFFECTS, HOSTNAME, LABELS, TAINT_KEYS, TAINT_VALUES, ZONE
from conformance.volumes import REACHES, mounts

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
APPS = ["web", "db", "cache", "queue"]
_POD_LABELS = {"app": APPS, "tier": ["front", "back"], "track": ["stable", "canary"]}
# Sizes are whole MiB, in every spelling.
_AMOUNTS: Object = {
    "cpu": ["100m", "0.25", "500m", 1, "1e0", "1500m", "2"],
    "memory": ["128Mi", "0.5Gi", "1048576Ki", "1073741824", "2Gi", "1536Mi"],
    "ephemeral-storage": ["1Gi", "5Gi", "9Gi"],
}
_DEVICES: Object = {"nvidia.com/gpu": [1, "2"], "example.com/licence": [1, 2], "hugepages-2Mi": ["2Mi", "4Mi", "512Mi"]}


class PodMaker:
    """Draws pods whose selectors and affinities refer to the labels of the given nodes."""

    def __init__(self, random: Random, nodes: list[Object]) -> None:
        self._random = random
        self._names = [node["metadata"]["name"] for node in nodes]
        self._values = LABELS | {HOSTNAME: [node["metadata"]["labels"][HOSTNAME] for node in nodes]}
        holders = {key: sum(key in node["metadata"]["labels"] for node in nodes) for key in self._values}
        self._all_or_none = [HOSTNAME, *(key for key, count in holders.items() if count in (0, len(nodes)))]

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _some(self, values: list[Any], most: int = 2) -> list[Any]:
        return self._random.sample(values, self._random.randint(1, min(most, len(values))))

    def _resources(self) -> Object:
        resources: Object = {"requests": {}, "limits": {}}
        for name, amounts in _AMOUNTS.items():
            if self._chance(0.2 if name == "ephemeral-storage" else 0.6):
                resources[self._random.choice(["requests", "requests", "limits"])][name] = self._random.choice(amounts)
        for name, amounts in _DEVICES.items():
            if self._chance(0.05) and "cpu" in resources["requests"]:
                resources["limits"][name] = self._random.choice(amounts)
        return resources

    def _containers(self, host_network: bool) -> Object:
        free_ports = self._random.sample([80, 443, 53], 3)

        def container(name: str) -> Object:
            made: Object = {"name": name, "image": "a", "resources": self._resources()}
            if free_ports and self._chance(0.6 if host_network else 0.2):
                port = {"containerPort": free_ports.pop(), "protocol": self._random.choice(["TCP", "TCP", "UDP"])}
                if not host_network and self._chance(0.8):
                    address = self._random.choice(["", "", "0.0.0.0", "10.0.0.1", "10.0.0.2"])
                    port |= {"hostPort": port["containerPort"], "hostIP": address}
                made["ports"] = [port]
            return made

        init = [
            container(f"init{number}") | ({"restartPolicy": "Always"} if self._chance(0.5) else {})
            for number in range(self._random.choice([0, 0, 1, 2, 3]))
        ]
        return {"initContainers": init, "containers": [container(f"c{n}") for n in range(self._random.randint(1, 2))]}

    def _pod_level(self, spec: Object) -> Object:
        """The pod's own amount must cover its containers', so theirs are made small or taken away."""
        name, small, large = self._random.choice([("cpu", "100m", "3"), ("memory", "64Mi", "3Gi")])
        keep = self._chance(0.5)
        for container in (*spec["containers"], *spec["initContainers"]):
            limits = {
                key: amount for key, amount in container["resources"]["limits"].items() if key == "memory" != name
            }
            container["resources"] = {"requests": {name: small} if keep else {}, "limits": limits}
        return {self._random.choice(["requests", "limits"]): {name: large}}

    def _expression(self, values: dict[str, list[str]], operators: list[str]) -> Object:
        operator = self._random.choice(operators)
        if operator in ("Gt", "Lt"):
            return {"key": "generation", "operator": operator, "values": [self._random.choice(["2", "3", "9"])]}
        key = self._random.choice(list(values))
        listed = {"values": self._some(values[key], 3)} if operator in ("In", "NotIn") else {}
        return {"key": key, "operator": operator, **listed}

    def _node_term(self) -> Object:
        operators = ["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
        count = self._random.choice([0, 1, 1, 1, 2])
        term = {"matchExpressions": [self._expression(self._values, operators) for _ in range(count)]}
        if self._chance(0.2):
            operator = self._random.choice(["In", "NotIn"])
            term["matchFields"] = [{"key": "metadata.name", "operator": operator, "values": self._some(self._names, 1)}]
        return term

    def _toleration(self) -> Object:
        key = self._random.choice([*TAINT_KEYS, *TAINT_KEYS, CORDON, ""])
        toleration: Object = {"key": key, "effect": self._random.choice([*EFFECTS, "", ""])}
        if toleration["effect"] == "NoExecute" and self._chance(0.3):
            toleration["tolerationSeconds"] = 60
        equal = key and self._chance(0.5)
        return toleration | ({"value": self._random.choice(TAINT_VALUES)} if equal else {"operator": "Exists"})

    def _pod_term(self, keys: list[str], apps: list[str] | None = None) -> Object:
        term: Object = {"topologyKey": self._random.choice(keys)}
        if apps or self._chance(0.5):
            term["labelSelector"] = {"matchLabels": {"app": self._random.choice(apps or APPS)}}
            if self._chance(0.25):
                term[self._random.choice(["matchLabelKeys", "mismatchLabelKeys"])] = self._some(["track", "tier"], 1)
        elif self._chance(0.9):
            operators = ["In", "In", "NotIn", "Exists", "DoesNotExist"]
            tests = [self._expression(_POD_LABELS, operators) for _ in range(self._random.choice([0, 1, 1, 2]))]
            term["labelSelector"] = {"matchExpressions": tests}
        if self._chance(0.2):
            term["namespaces"] = self._some(list(NAMESPACES))
        if self._chance(0.3):
            labels = self._random.choice([{}, {}, {"team": "a"}, {"team": "b"}, {"kubernetes.io/metadata.name": "red"}])
            term["namespaceSelector"] = {"matchLabels": labels}
        return term

    def _spreads(self, app: str) -> list[Object]:
        spreads = []
        by_track = {"matchLabelKeys": ["track"]} if self._chance(0.25) else {}
        for key in self._some([ZONE, HOSTNAME, "rack"]):
            spread: Object = {"topologyKey": key, "maxSkew": self._random.choice([1, 1, 2]), **by_track}
            spread["whenUnsatisfiable"] = "DoNotSchedule" if self._chance(0.85) else "ScheduleAnyway"
            spread["labelSelector"] = {"matchLabels": {"app": app} if by_track or self._chance(0.95) else {}}
            if self._chance(0.4):
                spread["nodeTaintsPolicy"] = self._random.choice(["Honor", "Ignore"])
            if spread["whenUnsatisfiable"] == "DoNotSchedule" and self._chance(0.25):
                spread["minDomains"] = self._random.randint(2, 5)
            spreads.append(spread)
        return spreads

    def _affinity(self, partners: list[str] | None) -> Object:
        affinity: Object = {"nodeAffinity": {}, "podAffinity": {}, "podAntiAffinity": {}}
        times = range(self._random.choice([1, 1, 2]))
        if self._chance(0.35):
            terms = [self._node_term() for _ in range(self._random.randint(1, 3))]
            affinity["nodeAffinity"][REQUIRED] = {"nodeSelectorTerms": terms}
        if self._chance(0.2):
            affinity["nodeAffinity"][PREFERRED] = [{"weight": 10, "preference": self._node_term()}]
        if self._chance(0.22):
            affinity["podAffinity"][REQUIRED] = [self._pod_term([HOSTNAME, ZONE, "rack"], partners) for _ in times]
        if self._chance(0.3):
            affinity["podAntiAffinity"][REQUIRED] = [self._pod_term(self._all_or_none) for _ in times]
        if self._chance(0.15):
            affinity["podAntiAffinity"][PREFERRED] = [
                {"weight": 50, "podAffinityTerm": self._pod_term([HOSTNAME, ZONE])}
            ]
        return affinity

    def spec(self, app: str | None) -> Object:
        """Only an app's pods are spread, and they share one spec, so that the scheduler keeps them balanced."""
        host_network = self._chance(0.1)
        spec = self._containers(host_network) | {"hostNetwork": host_network}
        if self._chance(0.12):
            spec["resources"] = self._pod_level(spec)
        if self._chance(0.15):
            spec["runtimeClassName"] = "sandbox"
        if self._chance(0.15):
            key = self._random.choice(list(self._values))
            spec["nodeSelector"] = {key: self._random.choice(self._values[key])}
        spec["tolerations"] = [self._toleration() for _ in range(self._random.choice([0, 1, 1, 2, 3]))]
        spread = app is not None and self._chance(0.4)
        if app and spread:
            spec["topologySpreadConstraints"] = self._spreads(app)
        elif self._chance(0.25):
            spec["volumes"] = mounts(*self._some(list(REACHES)))
        return spec | {"affinity": self._affinity([other for other in APPS if other != app] if spread else None)}

    def resident(self, name: str) -> Object:
        """Return a pod that is put on a node with no scheduler asked, so that it may break any rule but capacity."""
        spec: Object = self.spec(None) | {"nodeName": self._random.choice(self._names), "resources": {}}
        spec.pop("runtimeClassName", None)
        for container in (*spec["containers"], *spec["initContainers"]):
            container["resources"] = {"requests": {"cpu": "100m", "memory": "128Mi"}}
        metadata = {"name": name, "namespace": self._random.choice(["red", "green"]), "labels": {"tier": "back"}}
        return {"kind": "Pod", "metadata": metadata, "spec": spec}

    def arrivals(self, count: int) -> list[Object]:
        """Return pods of several owners, to be scheduled one after another."""
        apps = {app: (self.spec(app), self._random.choice(_POD_LABELS["tier"])) for app in self._random.sample(APPS, 3)}
        pods = []
        for number in range(count):
            app, track = self._random.choice(list(apps)), self._random.choice(["stable", "stable", "canary"])
            metadata = {
                "name": f"{app}-{number}",
                "namespace": self._random.choice(["red"] * 8 + ["green", "blue"]),
                "labels": {"app": app, "tier": apps[app][1], "track": track},
                "ownerReferences": [
                    {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-{track}", "uid": f"{app}-{track}"}
                ],
            }
            pods.append({"kind": "Pod", "metadata": metadata, "spec": apps[app][0]})
        return pods
