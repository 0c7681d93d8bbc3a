"""What an importer returns."""

from fleetplan_models.base import Model
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet


class Imported(Model):
    """A fleet made from another tool's files, with what it could not take from them."""

    fleet: Fleet
    # Whatever affects placement and could not be carried over. Each `field` names the object, then its field.
    not_carried: tuple[Diagnostic, ...] = ()
    # What was carried over, but translated in a way that the user should know of.
    notes: tuple[Diagnostic, ...] = ()

    def strict(self) -> Fleet:
        """Return the fleet, or raise InputError if anything was not carried over."""
        if self.not_carried:
            raise InputError(*self.not_carried)
        return self.fleet
