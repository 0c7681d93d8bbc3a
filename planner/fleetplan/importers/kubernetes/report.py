"""What an import has to tell, by file, object and field."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import BaseModel

from fleetplan.fleet.formats.validation import validate
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.words import listed

Checked = TypeVar("Checked", bound=BaseModel)
_NAMES_SHOWN = 4


class Remarks:
    """Things said of the input. The objects of one kind of which the same is said share one entry."""

    def __init__(self) -> None:
        # By kind, field and message: the first site of each owner or object.
        self._sites: dict[tuple[str, str, str], dict[str, Site]] = {}

    def add(self, site: "Site", field: str, message: str) -> None:
        speaker = site.owner or site.subject or site.file or ""
        kind = speaker.rpartition(" ")[0] if site.subject else ""
        self._sites.setdefault((kind, field, message), {}).setdefault(speaker, site)

    def grouped(self) -> tuple[Diagnostic, ...]:
        """Return one diagnostic for each thing that was said, in the order of first saying."""
        return tuple(_together(*said, sites) for said, sites in self._sites.items())


def _together(kind: str, field: str, message: str, sites: dict[str, "Site"]) -> Diagnostic:
    first = next(iter(sites.values()))
    if len(sites) == 1:
        return first.diagnostic(field, message)
    names = listed((speaker.removeprefix(f"{kind} ") for speaker in sites), _NAMES_SHOWN)
    one_file = all(site.file == first.file for site in sites.values())
    subject = f"{kind or 'file'} {names} ({len(sites):,} in all)"
    return replace(first, file=first.file if one_file else None, subject=subject).diagnostic(field, message)


@dataclass
class Report:
    """What was not carried over, and what the user should merely know."""

    not_carried: Remarks = field(default_factory=Remarks)
    notes: Remarks = field(default_factory=Remarks)


@dataclass(frozen=True, slots=True)
class Site:
    """A place in the input: a file, an object in it, and a path within the object."""

    report: Report
    file: str | None = None
    subject: str = ""
    path: str = ""
    # The owner for which this object speaks, if it is a pod or a template.
    owner: str = ""

    def within(self, path: str) -> "Site":
        return replace(self, path=f"{self.path}{path}.")

    def diagnostic(self, field: str, message: str) -> Diagnostic:
        where = ": ".join(filter(None, (self.subject, (self.path + field).rstrip("."))))
        return Diagnostic(file=self.file, field=where or None, message=message)

    def lose(self, field: str, message: str) -> None:
        """List something that affects placement and is not carried over."""
        self.report.not_carried.add(self, field, message)

    def note(self, field: str, message: str) -> None:
        self.report.notes.add(self, field, message)

    def build(self, model: type[Checked], data: Any) -> Checked:
        """Validate data, or raise InputError with every mistake located here."""
        try:
            return validate(model, data, self.file)
        except InputError as error:
            raise InputError(*(self.diagnostic(each.field or "", each.message) for each in error.errors)) from None
