"""Read a bundle, and lay its overlays over it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StrictStr

from fleetplan.fleet.formats.read import file_error, read_yaml_documents
from fleetplan.fleet.formats.validation import validate
from fleetplan.importers.findings import Findings, inside
from fleetplan.importers.juju.status import Status, is_status
from fleetplan_models.base import Count, Model
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Origin

# Keys that Juju knows and that say nothing about where a unit runs.
_OTHER_BUNDLE_KEYS = "name description series default-base docs issues source website tags variables type"
_OTHER_MACHINE_KEYS = "annotations series base"
_OTHER_APPLICATION_KEYS = (
    "channel revision series base resources expose exposed-endpoints options annotations trust offers plan"
)


def _as_text(value: Any) -> Any:
    """YAML reads the machine id 0 as a number."""
    return str(value) if type(value) is int and abs(value) < 10**18 else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


def _keys_as_text(value: Any) -> Any:
    return {_as_text(key): entry for key, entry in value.items()} if isinstance(value, dict) else value


Text = Annotated[StrictStr, BeforeValidator(_as_text)]


class _Table(Model):
    """A table of a bundle. Its unknown keys are kept, so that they can be reported."""

    model_config = ConfigDict(extra="allow")


class _Machine(_Table):
    """An entry under `machines`."""

    constraints: StrictStr | None = None


class _Application(_Machine):
    """An entry under `applications`."""

    charm: StrictStr | None = None
    num_units: Count | None = None
    scale: Count | None = None
    to: Annotated[tuple[Text, ...] | None, BeforeValidator(_as_list)] = None
    placement: StrictStr | None = None
    bindings: dict[Any, Any] | None = None
    storage: dict[Any, Any] | None = None
    devices: dict[Any, Any] | None = None


class _Document(_Table):
    """One YAML document: a bundle or an overlay."""

    bundle: StrictStr | None = None
    applications: dict[StrictStr, _Application | None] | None = None
    # The older name of `applications`.
    services: dict[StrictStr, _Application | None] | None = None
    machines: Annotated[dict[StrictStr, _Machine | None] | None, BeforeValidator(_keys_as_text)] = None
    saas: dict[Any, Any] | None = None
    relations: tuple[Any, ...] | None = None


@dataclass
class Entry:
    """An application or a machine after the overlays, with the place where each field was last set."""

    origin: Origin
    fields: dict[str, Any] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)

    def at(self, key: str) -> Origin:
        return self.origins.get(key) or inside(self.origin, key)

    @property
    def units(self) -> int:
        return self.fields.get("num_units") or 0

    def update(self, table: _Table, origin: Origin) -> None:
        """Lists and plain values are replaced, tables are merged, and an empty value clears."""
        for key in table.model_fields_set & type(table).model_fields.keys():
            value, name = getattr(table, key), "num_units" if key == "scale" else key
            if isinstance(value, dict):
                value = (self.fields.get(name) or {}) | value
            self.fields[name], self.origins[name] = value, inside(origin, key)


@dataclass
class Bundle:
    """The applications and machines that remain once every overlay is applied."""

    applications: dict[str, Entry] = field(default_factory=dict)
    machines: dict[str, Entry] = field(default_factory=dict)
    kubernetes: bool = False
    # Whether it is an overlay read without its bundle, and so may refer to what it does not declare.
    partial: bool = False
    # What `juju status` said and in which file, if that was given too.
    status: tuple[Status, str] | None = None


def _report_unknown(table: _Table, others: str, origin: Origin, findings: Findings) -> None:
    known = [*type(table).model_fields, *others.split()]
    for key in table.model_extra or ():
        if key not in known and ((hint := did_you_mean(key, known)) or origin.field):
            findings.lose(inside(origin, key), f"is not a key that Juju reads{hint}")


def _apply_application(
    bundle: Bundle, name: str, application: _Application | None, origin: Origin, findings: Findings
) -> None:
    if not re.fullmatch(r"[^\s/:]+", name):
        findings.error(origin, "an application's name cannot be empty, or hold a space, / or :")
    elif application is None or not application.model_fields_set:
        if bundle.applications.pop(name, None) is None:
            findings.note(origin, "removes an application that is not there")
    elif application.num_units and application.scale:
        findings.error(origin, "has both num_units and scale; keep one")
    else:
        _report_unknown(application, _OTHER_APPLICATION_KEYS, origin, findings)
        if {"num_units", "scale"} <= application.model_fields_set:
            count = application.num_units or application.scale
            application = application.replace(num_units=count, scale=count)
        bundle.applications.setdefault(name, Entry(origin)).update(application, origin)


def _machine_entry(name: str, machine: _Machine, origin: Origin, findings: Findings) -> Entry:
    if not re.fullmatch(r"0|[1-9][0-9]{0,8}", name):
        findings.error(origin, "a machine's id should be a whole number")
    _report_unknown(machine, _OTHER_MACHINE_KEYS, origin, findings)
    entry = Entry(origin)
    entry.update(machine, origin)
    return entry


def _apply(bundle: Bundle, document: _Document, file: str, findings: Findings) -> None:
    """Applications are merged one by one, and `machines` is replaced whole."""
    _report_unknown(document, _OTHER_BUNDLE_KEYS, Origin(file, ""), findings)
    if document.bundle not in (None, "kubernetes"):
        findings.error(Origin(file, "bundle"), f"should be 'kubernetes' or absent, not {document.bundle!r}")
    if document.bundle == "kubernetes":
        bundle.kubernetes = True
    for section in ("services", "applications"):
        for name, application in (getattr(document, section) or {}).items():
            _apply_application(bundle, name, application, Origin(file, f"{section}.{name}"), findings)
    if document.machines is not None:
        bundle.machines = {
            name: _machine_entry(name, machine or _Machine(), Origin(file, f"machines.{name}"), findings)
            for name, machine in document.machines.items()
        }


def _is_overlay(document: _Document, file: str) -> bool:
    """Whether the first document leans on a bundle that it does not hold."""
    applications = (document.services or {}) | (document.applications or {})
    ends = [end for pair in document.relations or () if isinstance(pair, list) for end in pair if isinstance(end, str)]
    return (
        "overlay" in Path(file).stem
        or bool({end.partition(":")[0] for end in ends} - applications.keys() - (document.saas or {}).keys())
        or any(app is None or not (app.charm or app.num_units or app.scale) for app in applications.values())
        or not applications
    )


def _documents(path: Path, findings: Findings) -> Iterator[tuple[_Document | Status, str]]:
    path = path / "bundle.yaml" if path.is_dir() else path
    documents = read_yaml_documents(path)
    for number, data in enumerate(documents, start=1):
        file = str(path) if len(documents) == 1 else f"{path} (document {number})"
        with findings.collecting():
            yield validate(Status, data, file) if is_status(data) else validate(_Document, data, file), file
    if not any(isinstance(data, dict) and data.keys() & _Document.model_fields.keys() for data in documents):
        message = "is not a Juju bundle, an overlay or the output of `juju status --format yaml`"
        raise file_error(path, f"{message}: it has no applications, machines or relations")


def _the_status(found: Sequence[tuple[Status, str]], findings: Findings) -> tuple[Status, str] | None:
    for status, file in found:
        if status.model.type == "caas":
            message = "a Kubernetes model has no machines; read its cluster with `fleetplan import kubernetes`"
            findings.error(Origin(file, "model.type"), message)
    if len(found) > 1:
        findings.error(Origin(found[1][1], ""), f"is a second status, after {found[0][1]}; a fleet is one model")
    return found[0] if found else None


def read_bundle(paths: Iterable[Path], findings: Findings) -> Bundle:
    """The first document that is not a status is the bundle. Each later one, in any file, is an overlay."""
    read: list[tuple[_Document | Status, str]] = []
    for path in paths:
        with findings.collecting():
            read += _documents(path, findings)
    status = _the_status([(each, file) for each, file in read if isinstance(each, Status)], findings)
    findings.raise_errors()
    documents = [(each, file) for each, file in read if isinstance(each, _Document)]
    bundle = Bundle(partial=bool(documents) and _is_overlay(*documents[0]), status=status)
    for document, file in documents:
        _apply(bundle, document, file, findings)
    findings.raise_errors()
    return bundle
