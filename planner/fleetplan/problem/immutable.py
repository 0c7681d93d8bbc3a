"""Arrays and objects that are shared, and so must not be written to."""

from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])


def read_only(array: Array) -> Array:
    """Make an array refuse writes, and return it."""
    array.flags.writeable = False
    return array


class Immutable:
    """An object whose attributes cannot be set or deleted once its constructor has called `_freeze`."""

    _frozen = False

    def _freeze(self) -> None:
        self._frozen = True

    # A type checker that saw `__setattr__` would accept a misspelt attribute.
    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            if self._frozen:
                raise AttributeError(f"a {type(self).__name__} is immutable, so {name} cannot be set")
            super().__setattr__(name, value)

        def __delattr__(self, name):
            raise AttributeError(f"a {type(self).__name__} is immutable, so {name} cannot be deleted")
