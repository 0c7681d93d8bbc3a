"""From files and folders to single objects, with their lists unpacked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.importers.kubernetes.reading.text import has_logs, parse_values, read_dump
from fleetplan.importers.kubernetes.report import Report, Site
from fleetplan_models.errors import Diagnostic, InputError

_SUFFIXES = (".json", ".yaml", ".yml")
# Client libraries leave `kind` out of a list's items. These fields give it away, the surest first.
_TELLTALES = (
    ("status", "allocatable", "Node"),
    ("spec", "containers", "Pod"),
    ("spec", "serviceName", "StatefulSet"),
    ("status", "desiredNumberScheduled", "DaemonSet"),
    ("spec", "strategy", "Deployment"),
    ("spec", "backoffLimit", "Job"),
    ("spec", "jobTemplate", "CronJob"),
    ("status", "disruptionsAllowed", "PodDisruptionBudget"),
    ("spec", "scaleTargetRef", "HorizontalPodAutoscaler"),
    ("spec", "persistentVolumeReclaimPolicy", "PersistentVolume"),
    ("spec", "accessModes", "PersistentVolumeClaim"),
    ("spec", "volumeName", "PersistentVolumeClaim"),
    ("spec", "drivers", "CSINode"),
    ("spec", "hard", "ResourceQuota"),
    ("spec", "limits", "LimitRange"),
    ("spec", "finalizers", "Namespace"),
    ("spec", "template", "ReplicaSet"),
)
# A file that cannot be parsed and has this may be a dump that was cut short, so it is never taken for a stranger.
_LIKE_AN_OBJECT = re.compile(r"""\b(apiVersion|kind|metadata|items)["']?\s*:""")
# A support bundle says in such a file what it failed to collect.
_FAILED_COLLECTION = "-errors.json"
_STRANGER = "holds no Kubernetes objects, and is skipped"


class Document(NamedTuple):
    """One object as it was written, not yet checked."""

    site: Site
    kind: str
    data: dict[str, Any]


class Reader:
    """Yields objects. What cannot be read goes to `errors`, so that all mistakes are told at once."""

    def __init__(self, report: Report, errors: list[Diagnostic]) -> None:
        self._report, self._errors = report, errors

    def objects(self, objects: Iterable[Any], source: str) -> Iterator[Document]:
        """Yield the objects in some values, which came from `source`."""
        for number, content in enumerate(objects, start=1):
            yield from self._unpack(content, Site(self._report, source, f"document {number}"), "")

    def files(self, paths: Iterable[Path]) -> Iterator[Document]:
        """Yield the objects in files and folders. A folder may hold strangers, and a file that was named may not."""
        for path, named in self._find(paths).items():
            site = Site(self._report, str(path))
            try:
                contents = _named_contents(path, site) if named else _found_contents(path, site)
            except InputError as error:
                self._errors.extend(error.errors)
            else:
                yield from self.objects(contents, str(path))

    def _find(self, paths: Iterable[Path]) -> dict[Path, bool]:
        """Return each file once, and whether the user named it."""
        files: dict[Path, tuple[Path, bool]] = {}
        for path in paths:
            if not path.is_dir():
                files[path.absolute()] = (path, True)
                continue
            found = [
                file
                for file in sorted(path.rglob("*"))
                if file.suffix.lower() in _SUFFIXES
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
                and not file.is_dir()
            ]
            if not found:
                self._errors.append(Diagnostic(file=str(path), message="holds no .json, .yaml or .yml file"))
            for file in found:
                files.setdefault(file.absolute(), (file, False))
        return dict(files.values())

    def _unpack(self, content: Any, site: Site, listed_kind: str) -> Iterator[Document]:
        if isinstance(content, list):
            for number, item in enumerate(content, start=1):
                yield from self._unpack(item, replace(site, subject=f"{site.subject}, item {number}"), listed_kind)
        elif isinstance(content, dict):
            yield from self._unpack_table(content, site, listed_kind) if content else ()
        elif content is not None:
            advice = "dump with `kubectl get -o json` or `-o yaml`"
            self._errors.append(site.diagnostic("", f"is not a Kubernetes object; {advice}"))

    def _unpack_table(self, table: dict[str, Any], site: Site, listed_kind: str) -> Iterator[Document]:
        kind = table.get("kind") or listed_kind or _guess_kind(table)
        if not isinstance(kind, str) or not (kind or "items" in table):
            self._errors.append(site.diagnostic("kind", "should name the kind of object, as in Pod or Deployment"))
        elif "items" in table and (not kind or kind.endswith("List")):
            yield from self._unpack(table["items"], site, kind.removesuffix("List"))
            if isinstance(table.get("metadata"), dict) and table["metadata"].get("continue"):
                site.lose("metadata.continue", "this is one page of a longer list; the rest is imported only if given")
        else:
            yield Document(site, kind, table)


def _named_contents(path: Path, site: Site) -> list[Any]:
    text = read_dump(path)
    if has_logs(text):
        lacking = "no StatefulSets, disruption budgets or volumes, and all namespaces only with --all-namespaces"
        site.lose("", f"`cluster-info dump` writes {lacking}; what it leaves out is imported only if given")
    contents = parse_values(text, path)
    if not contents:
        raise InputError(site.diagnostic("", "is empty"))
    return contents


def _found_contents(path: Path, site: Site) -> list[Any]:
    text = read_dump(path)
    try:
        contents = parse_values(text, path)
    except InputError:
        if _LIKE_AN_OBJECT.search(text):
            raise
        site.note("", _STRANGER)
        return []
    objects = list(filter(_is_recognised, contents))
    if not contents:
        site.lose("", "is empty, as a failed dump would be, and is skipped")
    elif path.name.endswith(_FAILED_COLLECTION) and any(contents):
        site.lose("", "lists what could not be collected, so the input may lack objects")
    elif not objects:
        site.note("", _STRANGER)
    return objects


def _is_recognised(content: Any) -> bool:
    """Whether a value is an object of some kind, or a list that holds one."""
    if isinstance(content, list):
        return any(map(_is_recognised, content))
    if not isinstance(content, dict):
        return False
    if "items" in content and _is_recognised(content["items"]):
        return True
    has_body = not {"apiVersion", "metadata", "items"}.isdisjoint(content)
    return has_body and bool(content.get("kind") or _guess_kind(content))


def _guess_kind(data: dict[str, Any]) -> str:
    if data.get("apiVersion"):
        return ""
    if "provisioner" in data:
        return "StorageClass"
    return next((kind for part, key, kind in _TELLTALES if isinstance(data.get(part), dict) and key in data[part]), "")
