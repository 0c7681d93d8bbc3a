"""Apply a fleet's own edits. One that matches nothing is a warning, since the next import may bring a match."""

from fleetplan_models.edits.base import AnyFleet
from fleetplan_models.errors import Diagnostic, InputError


def apply_edits(fleet: AnyFleet) -> AnyFleet:
    """Return the fleet as its `edits` leave it, or raise InputError with the mistakes in them."""
    if not fleet.edits:
        return fleet
    edited = fleet.replace(edits=())
    errors: list[Diagnostic] = []
    for position, edit in enumerate(fleet.edits):
        name, change = edit.named
        file, field = fleet.locate("edits", str(position), name)
        try:
            edited, unmatched = change.apply_to_matches(edited)
        except InputError as failure:
            errors += [_placed(error, file, field) for error in failure.errors]
        else:
            edited = edited.with_notices(_placed(warning, file, field) for warning in unmatched)
    if errors:
        raise InputError(*errors)
    return edited


def _placed(found: Diagnostic, file: str | None, field: str) -> Diagnostic:
    return Diagnostic(file=file, field=f"{field}.{found.field}" if found.field else field, message=found.message)
