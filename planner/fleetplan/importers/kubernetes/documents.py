"""From files and folders to single objects, with their lists unpacked."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.fleet.formats.read import read_json, read_yaml_documents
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
    ("status", "disruptionsAllowed", "PodDisruptionBudget"),
    ("spec", "volumeName", "PersistentVolumeClaim"),
    ("spec", "persistentVolumeReclaimPolicy", "PersistentVolume"),
    ("spec", "template", "ReplicaSet"),
)


class Document(NamedTuple):
    """One object as it was written, not yet checked."""

    site: Site
    kind: str
    data: dict[str, Any]


def read_documents(paths: Iterable[Path], report: Report, errors: list[Diagnostic]) -> Iterator[Document]:
    """Yield every object. What cannot be read goes to `errors`, so that all mistakes are told at once."""
    for path, named in _files(paths, errors).items():
        try:
            contents = [read_json(path)] if path.suffix.lower() == ".json" else list(read_yaml_documents(path))
        except InputError as error:
            errors.extend(error.errors)
            continue
        site = Site(report, str(path))
        if named and not contents:
            errors.append(site.diagnostic("", "is empty"))
        elif not contents:
            site.lose("", "is empty, as a failed dump would be, and is skipped")
        elif not named and not any(map(_resembles_objects, contents)):
            site.note("", "holds no Kubernetes objects, and is skipped")
            continue
        for number, content in enumerate(contents, start=1):
            yield from _unpack(content, replace(site, subject=f"document {number}"), "", errors)


def _files(paths: Iterable[Path], errors: list[Diagnostic]) -> dict[Path, bool]:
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
            errors.append(Diagnostic(file=str(path), message="holds no .json, .yaml or .yml file"))
        for file in found:
            files.setdefault(file.absolute(), (file, False))
    return dict(files.values())


def _resembles_objects(content: Any) -> bool:
    return any(
        isinstance(item, dict) and not {"kind", "metadata", "items"}.isdisjoint(item)
        for item in (content if isinstance(content, list) else [content])
    )


def _unpack(content: Any, site: Site, listed_kind: str, errors: list[Diagnostic]) -> Iterator[Document]:
    if content is None or content == {}:
        return
    if isinstance(content, list):
        for index, item in enumerate(content):
            yield from _unpack(item, replace(site, subject=f"{site.subject}, item {index + 1}"), listed_kind, errors)
        return
    if not isinstance(content, dict):
        errors.append(site.diagnostic("", "is not a Kubernetes object; dump with `kubectl get -o json` or `-o yaml`"))
        return
    kind = content.get("kind") or listed_kind or _guess_kind(content)
    if not isinstance(kind, str) or not (kind or "items" in content):
        errors.append(site.diagnostic("kind", "should name the kind of object, as in Pod or Deployment"))
    elif "items" in content and (not kind or kind.endswith("List")):
        yield from _unpack(content["items"], site, kind.removesuffix("List"), errors)
        if isinstance(content.get("metadata"), dict) and content["metadata"].get("continue"):
            site.lose("metadata.continue", "this is one page of a longer list; the rest is imported only if given")
    else:
        yield Document(site, kind, content)


def _guess_kind(data: dict[str, Any]) -> str:
    if data.get("apiVersion"):
        return ""
    return next((kind for part, key, kind in _TELLTALES if isinstance(data.get(part), dict) and key in data[part]), "")
