"""What an importer has to say about its input, gathered so that every mistake is reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported


def inside(origin: Origin, path: str) -> Origin:
    """Return the place of a field within the object at `origin`."""
    return Origin(origin.file, f"{origin.field}.{path}" if origin.field else path)


def _diagnostic(origin: Origin, message: str) -> Diagnostic:
    return Diagnostic(file=origin.file, field=origin.field or None, message=message)


@dataclass
class Findings:
    """Mistakes, what was not carried over, and what the user should merely know."""

    errors: list[Diagnostic] = field(default_factory=list)
    not_carried: list[Diagnostic] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)

    def error(self, origin: Origin, message: str) -> None:
        self.errors.append(_diagnostic(origin, message))

    def lose(self, origin: Origin, message: str) -> None:
        self.not_carried.append(_diagnostic(origin, message))

    def note(self, origin: Origin, message: str) -> None:
        self.notes.append(_diagnostic(origin, message))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Keep the mistakes that end the block, and go on after it."""
        try:
            yield
        except InputError as error:
            self.errors += error.errors

    def raise_errors(self) -> None:
        if self.errors:
            raise InputError(*dict.fromkeys(self.errors))

    def imported(self, fleet: Fleet) -> Imported:
        self.raise_errors()
        return Imported(
            fleet=fleet, not_carried=tuple(dict.fromkeys(self.not_carried)), notes=tuple(dict.fromkeys(self.notes))
        )
