"""What an import has to tell, by file, object and field."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import BaseModel

from fleetplan.fleet.formats.validation import validate
from fleetplan_models.errors import Diagnostic, InputError

Checked = TypeVar("Checked", bound=BaseModel)
# Keyed so that the pods of one owner say each thing once.
Listed = dict[tuple[str | None, str, str, str], Diagnostic]


@dataclass
class Report:
    """What was not carried over, and what the user should merely know."""

    not_carried: Listed = field(default_factory=dict)
    notes: Listed = field(default_factory=dict)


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
        self._add(self.report.not_carried, field, message)

    def note(self, field: str, message: str) -> None:
        self._add(self.report.notes, field, message)

    def _add(self, listed: Listed, field: str, message: str) -> None:
        key = (None, self.owner, field, message) if self.owner else (self.file, self.subject, field, message)
        if key not in listed:
            listed[key] = self.diagnostic(field, message)

    def build(self, model: type[Checked], data: Any) -> Checked:
        """Validate data, or raise InputError with every mistake located here."""
        try:
            return validate(model, data, self.file)
        except InputError as error:
            raise InputError(*(self.diagnostic(each.field or "", each.message) for each in error.errors)) from None
