"""Remember what was worked out from a frozen object for as long as that object lives."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def per_object(function: Callable[[Key], Value]) -> Callable[[Key], Value]:
    """Cache by identity. The result must not refer to the argument, or neither is ever freed."""
    results: dict[int, Value] = {}

    @wraps(function)
    def remembered(argument: Key) -> Value:
        if id(argument) not in results:
            results[id(argument)] = function(argument)
            weakref.finalize(argument, results.pop, id(argument), None).atexit = False
        return results[id(argument)]

    return remembered
