"""Every object of the input, checked and indexed by kind, namespace and name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Generic, TypeVar
from unicodedata import normalize

from fleetplan.importers.kubernetes.kinds import Kind, find_kind, is_built_in
from fleetplan.importers.kubernetes.reading.documents import Document
from fleetplan.importers.kubernetes.reading.marks import unmarked_node, unmarked_pod
from fleetplan.importers.kubernetes.report import Report, Site
from fleetplan.importers.kubernetes.schema.autoscaling import Autoscaler, NodePool, ScaledObject, VerticalAutoscaler
from fleetplan.importers.kubernetes.schema.base import Open, Text
from fleetplan.importers.kubernetes.schema.cluster import LimitRange, Node, PriorityClass, ResourceQuota, RuntimeClass
from fleetplan.importers.kubernetes.schema.controllers import Budget, Controller, Rollout
from fleetplan.importers.kubernetes.schema.pods import Claim, Object, Pod
from fleetplan.importers.kubernetes.schema.storage import CsiNode, PersistentVolume, StorageClass
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.words import listed

Body = TypeVar("Body", bound=Object)
TEMPLATE = "spec.template.spec"
_CONTROLLERS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
_SCHEMAS: dict[str, type[Object]] = {
    "Node": Node,
    "Namespace": Object,
    "Pod": Pod,
    **dict.fromkeys(_CONTROLLERS, Controller),
    "PodDisruptionBudget": Budget,
    "HorizontalPodAutoscaler": Autoscaler,
    "PersistentVolumeClaim": Claim,
    "PersistentVolume": PersistentVolume,
    "StorageClass": StorageClass,
    "CSINode": CsiNode,
    "PriorityClass": PriorityClass,
    "RuntimeClass": RuntimeClass,
    "LimitRange": LimitRange,
    "ResourceQuota": ResourceQuota,
    "NodePool": NodePool,
    "Rollout": Rollout,
    "ScaledObject": ScaledObject,
    "VerticalPodAutoscaler": VerticalAutoscaler,
}
# What matters of these is where they are and what they are bound to, which no manifest says.
_OBSERVED = ("Node", "Pod", "PersistentVolumeClaim", "PersistentVolume", "Job")
_NOT_CARRIED = {
    "CronJob": "it runs only at times, so no room is kept for it; its unfinished Jobs are imported if given",
    "CSIStorageCapacity": "the room left for new volumes is not carried over",
    "Kustomization": "its patches and counts are not applied; import the output of `kubectl kustomize`",
    "Provisioner": "its pool may buy only what it runs; convert it to a NodePool",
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
    # Whether an API server wrote it, as against a person.
    dumped: bool = False
    # The first object of the same identity, if this is a later one.
    replaces: Body | None = None


class Cluster:
    """The objects of all input files. Of two with one identity, the later stands."""

    def __init__(self, documents: Iterable[Document], report: Report, errors: list[Diagnostic]) -> None:
        """Check the objects. Raise InputError with every mistake in them, and those that reading adds to `errors`."""
        self._entries: dict[str, dict[tuple[str, str], Entry[Any]]] = defaultdict(dict)
        # The namespaces in which a kind and name were dumped.
        self._homes: dict[tuple[str, str], list[str]] = defaultdict(list)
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
        site, data = document.site, document.data
        header = site.build(_Header, data)
        names = header.metadata or _Name()
        name = names.name or names.generate_name.rstrip("-")
        kind = find_kind(document.kind, header.api_version)
        if kind is None:
            subject = f"{document.kind} {'/'.join(filter(None, (names.namespace, name))) or '(unnamed)'}"
            built_in = is_built_in(header.api_version.rpartition("/")[0])
            self._skip(document._replace(site=replace(site, subject=subject)), built_in)
            return
        if not name:
            raise InputError(site.diagnostic("metadata.name", f"a {kind.name} needs a name"))
        namespace = (names.namespace or self._implied_namespace(kind, name, site)) if kind.namespaced else ""
        if not names.name and (namespace, name) in self._entries[kind.name]:
            # Each such manifest makes an object of its own.
            name = f"{name}-{len(self._entries[kind.name]) + 1}"
        site = replace(site, subject=f"{kind.name} {namespace}/{name}" if namespace else f"{kind.name} {name}")
        body = self._build(kind, site, data)
        status = data.get("status")
        # `kubectl create --dry-run` writes a status with nothing in it.
        dumped = bool(body.metadata.uid) or (isinstance(status, dict) and any(status.values()))
        self._keep(Entry(site, kind.name, namespace, name, body, dumped))

    def _implied_namespace(self, kind: Kind, name: str, site: Site) -> str:
        """A rendered chart often names no namespace, and means that of the object that it changes."""
        homes = self._homes.get((kind.name, name), [])
        if not homes or "default" in homes:
            return "default"
        if len(homes) > 1:
            message = f"is absent, and a {kind.name} named {name} is in {listed(homes)}; say which it is"
            raise InputError(site.diagnostic("metadata.namespace", message))
        named = replace(site, subject=f"{kind.name} {homes[0]}/{name}")
        named.note("metadata.namespace", "is absent, so it is taken to be that of the dumped object of this name")
        return homes[0]

    def _build(self, kind: Kind, site: Site, data: dict[str, Any]) -> Object:
        if kind.name == "Pod":
            # Pods are many, so the unknown fields of one owner's are listed together, later.
            return unmarked_pod(self._pod(site, data))
        body = site.build(_SCHEMAS[kind.name], data)
        for path, hint in body.unknown_fields():
            # A template's fields are named from its spec, so that its pods do not say the same again.
            part = site.within(TEMPLATE) if path.startswith(f"{TEMPLATE}.") else site
            part.lose(path.removeprefix(part.path), f"is not a field known here, and is ignored{hint}")
        return unmarked_node(body) if isinstance(body, Node) else body

    def _keep(self, entry: Entry[Any]) -> None:
        entries, key = self._entries[entry.kind], (entry.namespace, entry.name)
        earlier = entries.get(key)
        if earlier is None:
            entries[key] = entry
            if entry.dumped and entry.kind != "Pod":
                self._homes[entry.kind, entry.name].append(entry.namespace)
        elif earlier.body == entry.body:
            return
        elif entry.kind in _OBSERVED and earlier.dumped and not entry.dumped:
            entry.site.note("", "already exists, and is imported as it was dumped")
        elif entry.kind in _OBSERVED or (entry.dumped and not earlier.dumped):
            earlier.site.lose("", f"is given again, differently, in {entry.site.file}; the later one is imported")
            entries[key] = entry
        else:
            entries[key] = replace(entry, replaces=earlier.replaces or earlier.body)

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
