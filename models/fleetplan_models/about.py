"""Answers that remember their fleet, so that their tables can say what changes."""

from typing import Self

from pydantic import PrivateAttr

from fleetplan_models.base import Model
from fleetplan_models.display import Displayed
from fleetplan_models.fleet import Fleet


class _Memory:
    """No part of an answer's value: it is not compared, saved or sent to another process."""

    def __init__(self, fleet: Fleet | None = None) -> None:
        self.fleet = fleet

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Memory)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()

    def __deepcopy__(self, memo: object) -> Self:
        return self


class AboutFleet(Displayed, Model):
    """An answer that knows the fleet that it was made for, while it stays in memory."""

    _memory: _Memory = PrivateAttr(default=_Memory())

    def with_fleet(self, fleet: Fleet) -> Self:
        """Return a copy that knows the fleet that it was made for.

        Args:
            fleet: That fleet.
        """
        copy = self.model_copy()
        copy._memory = _Memory(fleet)
        return copy

    @property
    def fleet(self) -> Fleet | None:
        """The fleet that it was made for. None if it was read from a file."""
        return self._memory.fleet
