"""Every object of the input, checked and indexed by kind, namespace and name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Generic, TypeVar
from unicodedata import normalize

from fleetplan.importers.kubernetes.reading.documents import Document
from fleetplan.importers.kubernetes.report import Report, Site
from fleetplan.importers.kubernetes.schema.base import Open, Text
from fleetplan.importers.kubernetes.schema.cluster import LimitRange, Node, PriorityClass, RuntimeClass
from fleetplan.importers.kubernetes.schema.controllers import Budget, Controller
from fleetplan.importers.kubernetes.schema.pods import Object, Pod
from fleetplan.importers.kubernetes.schema.storage import Claim, PersistentVolume, StorageClass
from fleetplan_models.errors import Diagnostic, InputError

Body = TypeVar("Body", bound=Object)
TEMPLATE = "spec.template.spec"
_CONTROLLERS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
_NAMESPACED: dict[str, type[Object]] = {
    "Pod": Pod,
    "PodDisruptionBudget": Budget,
    "PersistentVolumeClaim": Claim,
    "LimitRange": LimitRange,
    **dict.fromkeys(_CONTROLLERS, Controller),
}
_SCHEMAS: dict[str, type[Object]] = {
    "Node": Node,
    "Namespace": Object,
    "PersistentVolume": PersistentVolume,
    "StorageClass": StorageClass,
    "PriorityClass": PriorityClass,
    "RuntimeClass": RuntimeClass,
    **_NAMESPACED,
}
_AUTOSCALED = "autoscaling is not carried over; its target is imported at its present count and size"
_NOT_CARRIED = {
    "CronJob": "it runs only at times, so no room is kept for it; its unfinished Jobs are imported if given",
    "ResourceQuota": "quotas are not carried over",
    "CSINode": "limits on attached volumes are not carried over",
    "CSIStorageCapacity": "the room left for new volumes is not carried over",
    "Kustomization": "its patches and counts are not applied; import the output of `kubectl kustomize`",
    **dict.fromkeys(("HorizontalPodAutoscaler", "VerticalPodAutoscaler", "ScaledObject"), _AUTOSCALED),
    **dict.fromkeys(("NodePool", "Provisioner"), "what it may launch is not carried over; declare instance types"),
}
# A custom resource with one of these in its spec has an operator that makes pods.
_POD_FIELDS = {"replicas", "template", "podTemplate", "containers", "image", "resources", "nodeSelector", "affinity"}
_BULKY = {
    "containers": "containers",
    "initContainers": "init_containers",
    "affinity": "affinity",
    "tolerations": "tolerations",
    "topologySpreadConstraints": "topology_spread_constraints",
}


class _Name(Open):
    """The fields of metadata that identify an object."""

    name: Text = ""
    generate_name: Text = ""
    namespace: Text = ""


class _Header(Open):
    """What must be read before an object's schema can be chosen."""

    api_version: Text = ""
    metadata: _Name | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Entry(Generic[Body]):
    """One object of the input, with its identity and the place where it is written."""

    site: Site
    kind: str
    # Empty for a kind that has none.
    namespace: str
    name: str
    body: Body


class Cluster:
    """The objects of all input files. Of two with one identity, the later stands."""

    def __init__(self, documents: Iterable[Document], report: Report, errors: list[Diagnostic]) -> None:
        """Read the files. Raise InputError with every mistake in them."""
        self._entries: dict[str, dict[tuple[str, str], Entry[Any]]] = defaultdict(dict)
        self._skipped: Counter[str] = Counter()
        # The bulky parts of the last pod's spec, as written and as read.
        self._last_parts: dict[str, tuple[Any, Any]] = {}
        for document in documents:
            try:
                self._add(document)
            except InputError as error:
                errors.extend(error.errors)
        if errors:
            raise InputError(*errors)
        if self._skipped:
            kinds = ", ".join(f"{kind} ({count})" for kind, count in sorted(self._skipped.items()))
            Site(report).note("", f"skipped as having no bearing on placement: {kinds}")

    def of(self, kind: str, _schema: type[Body]) -> Mapping[tuple[str, str], Entry[Body]]:
        """Return the objects of a kind by namespace and name, in the order of the input."""
        return self._entries[kind]

    @property
    def controllers(self) -> list[Entry[Controller]]:
        return [entry for kind, entries in self._entries.items() if kind in _CONTROLLERS for entry in entries.values()]

    def _add(self, document: Document) -> None:
        site, kind, data = document
        header = site.build(_Header, data)
        names = header.metadata or _Name()
        name = names.name or names.generate_name.rstrip("-")
        group = header.api_version.rpartition("/")[0]
        # A custom resource may share its kind's name with a built-in one, but its group is a domain.
        built_in = "." not in group or group.endswith(".k8s.io")
        if not built_in or kind not in _SCHEMAS:
            subject = f"{kind} {'/'.join(filter(None, (names.namespace, name)))}".strip()
            self._skip(document._replace(site=replace(site, subject=subject)), built_in)
            return
        if not name:
            raise InputError(site.diagnostic("metadata.name", f"a {kind} needs a name"))
        namespace = (names.namespace or "default") if kind in _NAMESPACED else ""
        if not names.name and (namespace, name) in self._entries[kind]:
            # Each such manifest makes an object of its own.
            name = f"{name}-{len(self._entries[kind]) + 1}"
        site = replace(site, subject=f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}")
        body = self._pod(site, data) if kind == "Pod" else site.build(_SCHEMAS[kind], data)
        earlier = self._entries[kind].get((namespace, name))
        if earlier and earlier.body != body:
            earlier.site.lose("", f"is given again, differently, in {site.file}; the later one is imported")
        self._entries[kind][namespace, name] = Entry(site, kind, namespace, name, body)
        # Pods are many, so those of one owner are checked together, later.
        if kind != "Pod":
            for path, hint in body.unknown_fields():
                # A template's fields are named from its spec, so that its pods do not say the same again.
                part = site.within(TEMPLATE) if path.startswith(f"{TEMPLATE}.") else site
                part.lose(path.removeprefix(part.path), f"is not a field known here, and is ignored{hint}")

    def _pod(self, site: Site, data: dict[str, Any]) -> Pod:
        """A dump lists an owner's pods in a row, so most parts have just been read and can be shared."""
        spec = data.get("spec")
        if not isinstance(spec, dict):
            return site.build(Pod, data)
        same = {key: part for key, (written, part) in self._last_parts.items() if spec.get(key) == written}
        pod = site.build(Pod, data | {"spec": spec | same})
        self._last_parts = {key: (spec.get(key), getattr(pod.spec, name)) for key, name in _BULKY.items()}
        return pod

    def _skip(self, document: Document, built_in: bool) -> None:
        site, kind, data = document
        spec = data.get("spec")
        if kind in _NOT_CARRIED:
            site.lose("", _NOT_CARRIED[kind])
        elif built_in and (meant := _misspelt(kind)):
            raise InputError(site.diagnostic("kind", f"{kind!r} is not a kind; did you mean {meant!r}?"))
        elif isinstance(spec, dict) and not _POD_FIELDS.isdisjoint(spec):
            site.lose(
                "spec", "an operator makes its pods; they are imported only if they or their controller are given"
            )
        else:
            self._skipped[kind] += 1


def _misspelt(kind: str) -> str | None:
    spellings = {known.lower(): known for known in _SCHEMAS}
    return next(
        (spellings[near] for near in get_close_matches(normalize("NFKC", kind).lower(), spellings, n=1, cutoff=0.85)),
        None,
    )
