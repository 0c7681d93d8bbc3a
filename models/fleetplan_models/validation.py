"""The answer of `validate`."""

from fleetplan_models.base import Model
from fleetplan_models.errors import Diagnostic


class Validation(Model):
    """A fleet's errors and warnings."""

    errors: tuple[Diagnostic, ...] = ()
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def valid(self) -> bool:
        """Whether there is no error. There may be warnings."""
        return not self.errors


class NotCarriedWarning(UserWarning):
    """A workspace says something about placement that the loaded fleet does not."""
