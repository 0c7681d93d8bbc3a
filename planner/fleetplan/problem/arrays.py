"""Arrays that are shared, and so must not be written to."""

from typing import Any, TypeVar

from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])


def read_only(array: Array) -> Array:
    """Make an array refuse writes, and return it."""
    array.flags.writeable = False
    return array
