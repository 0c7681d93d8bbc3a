"""Plain data to a model, or every mistake in plain words, each with its place and the nearest legal spelling."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fleetplan.fleet.formats.read import FilePath
from fleetplan.fleet.formats.schema import Location, keys_at, words_at
from fleetplan_models.errors import Diagnostic, InputError, Speller

AnyModel = TypeVar("AnyModel", bound=BaseModel)

_EXPECTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "decimal": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "a table",
    "model": "a table",
}
_BOUNDS = {
    "greater_than_equal": "at least",
    "greater_than": "above",
    "less_than_equal": "at most",
    "less_than": "below",
}
_COUNTED = {"string_too_long": "characters", "too_long": "entries"}
_FIXED = {
    "missing": "is missing",
    "decimal_max_places": "has too many decimal places",
    "invalid_key": "a key should be text",
}


class Mistake(NamedTuple):
    """One thing that is wrong at one place of a document."""

    location: Location
    message: str
    # For an unknown key: the key that was probably meant.
    meant: str | None = None


def _shown(value: object) -> str:
    if isinstance(value, bool) or value is None:
        return {True: "true", False: "false", None: "null"}[value]
    if isinstance(value, str):
        return f"the text {value[:60]!r}"
    if isinstance(value, int | float | Decimal):
        return "so large a number" if isinstance(value, int) and abs(value) > 10**30 else str(value)
    if isinstance(value, Mapping):
        return "a table"
    return "a list" if isinstance(value, list | tuple) else f"a {type(value).__name__}"


def _expected(error: ErrorDetails) -> str | None:
    wrong_type = re.fullmatch(r"([a-z]+)_(type|parsing|from_float|attributes_type)", error["type"])
    return _EXPECTED.get(wrong_type[1]) if wrong_type else None


def _wrong_type(expected: list[str], value: object) -> str:
    advice = ""
    if expected == ["text"] and not isinstance(value, Mapping | list | tuple | None):
        advice = "; put it in quotes"
    elif expected == ["a list"] and isinstance(value, str | Mapping):
        advice = "; put it in square brackets"
    return f"should be {' or '.join(expected)}, not {_shown(value)}{advice}"


def _reworded(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind in _BOUNDS:
        bound = next(iter(context.values()))
        if kind == "greater_than_equal" and bound == 0:
            return "cannot be negative"
        return f"should be {_BOUNDS[kind]} {bound:,}, not {_shown(error['input'])}"
    if kind in ("too_short", "string_too_short") and context["min_length"] == 1:
        return "cannot be empty"
    if kind in _COUNTED:
        return f"is longer than the limit of {context['max_length']:,} {_COUNTED[kind]}"
    return _FIXED.get(kind) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def _location(error: ErrorDetails, data: Any) -> Location:
    """Return the steps of an error's location that are in the data, without the names of union branches."""
    steps = []
    for step in error["loc"]:
        in_list = isinstance(data, list | tuple) and isinstance(step, int) and step < len(data)
        if in_list or (isinstance(data, Mapping) and step in data):
            data = data[step]
            steps.append(step)
    return (*steps, error["loc"][-1]) if error["type"] == "missing" else tuple(steps)


class _Wording:
    """Puts the errors of one model's validation into plain words."""

    def __init__(self, model_class: type[BaseModel]) -> None:
        self._model_class = model_class
        self._speller = cache(Speller)

    def describe(self, location: Location, errors: list[ErrorDetails]) -> Mistake:
        """Return one mistake for all the errors at one place, of which a union has one for each branch."""
        error = errors[0]
        if error["type"] == "extra_forbidden" and location:
            return self._unknown_key(location)
        if error["type"] == "literal_error":
            return self._unknown_word(location, error)
        if any(branch["type"] == "finite_number" for branch in errors):
            return Mistake(location, "should be a finite number")
        if expected := list(dict.fromkeys(filter(None, map(_expected, errors)))):
            return Mistake(location, _wrong_type(expected, error["input"]))
        return Mistake(location, _reworded(error))

    def _unknown_key(self, location: Location) -> Mistake:
        keys = keys_at(self._model_class, location[:-1])
        meant = self._speller(keys).nearest(str(location[-1]))
        if meant == location[-1]:
            return Mistake(location, "does not go with the other keys of this table")
        if meant:
            return Mistake(location, f"unknown key; did you mean {meant!r}?", meant)
        return Mistake(location, f"unknown key; the keys here are {', '.join(keys)}" if keys else "unknown key")

    def _unknown_word(self, location: Location, error: ErrorDetails) -> Mistake:
        expected = error["ctx"]["expected"]
        words = words_at(self._model_class, location) or tuple(re.findall(r"'([^']*)'", expected))
        hint = self._speller(words).hint(error["input"]) if isinstance(error["input"], str) else ""
        return Mistake(location, f"should be {expected}, not {_shown(error['input'])}{hint}")


def find_mistakes(model_class: type[BaseModel], data: Any, failure: ValidationError) -> list[Mistake]:
    """Reword a failed validation of `data`: one mistake for each place."""
    places: dict[Location, list[ErrorDetails]] = {}
    for error in failure.errors(include_url=False):
        places.setdefault(_location(error, data), []).append(error)
    wording = _Wording(model_class)
    mistakes = [wording.describe(location, errors) for location, errors in places.items()]
    # A key that is misspelt is not also missing, and a list whose items are wrong is not also empty.
    explained = {(*mistake.location[:-1], mistake.meant) for mistake in mistakes if mistake.meant}
    explained |= {location[:length] for location in places for length in range(len(location))}
    return [
        mistake
        for mistake in mistakes
        if mistake.location not in explained or places[mistake.location][0]["type"] not in ("missing", "too_short")
    ]


def field_path(location: Location, prefix: str = "") -> str:
    """Write a location as `prefix.requests.cpu` or `prefix.spread[0].over`."""
    path = prefix + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    return path if prefix else path.removeprefix(".")


def validate(model_class: type[AnyModel], data: Any, file: FilePath | None, prefix: str = "") -> AnyModel:
    """Return `data` as a model, or raise InputError with every mistake."""
    try:
        return model_class.model_validate(data)
    except ValidationError as failure:
        name = None if file is None else str(file)
        raise InputError(
            *(
                Diagnostic(file=name, field=field_path(mistake.location, prefix) or None, message=mistake.message)
                for mistake in find_mistakes(model_class, data, failure)
            )
        ) from None
