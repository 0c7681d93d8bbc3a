"""What every edit shares: how it is called from Python, and how it picks what it changes."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from fleetplan_models.base import Model, Name
from fleetplan_models.errors import Diagnostic, InputError, Speller, did_you_mean

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet

AnyFleet = TypeVar("AnyFleet", bound="Fleet")
# What a match reads of one machine, workload or commitment, by field.
Facts = Mapping[str, Any]
# One value or several, each of which may hold `*` and `?`.
Patterns = Annotated[
    tuple[Name, ...],
    Field(min_length=1),
    BeforeValidator(
        lambda value: (value,) if isinstance(value, str) else value, json_schema_input_type=str | list[str]
    ),
]


class NoMatchError(InputError):
    """An edit, or some of the values that it lists, match nothing.

    Args:
        *errors: What matches nothing.
        rest: New values for some of its fields, with which it asks only for the rest. None if nothing is left.
    """

    def __init__(self, *errors: Diagnostic | str, rest: Mapping[str, Any] | None = None) -> None:
        super().__init__(*errors)
        self.rest = rest


def refusal(failure: ValidationError, keys: Iterable[str], prefix: str = "") -> InputError:
    errors = []
    for error in failure.errors(include_url=False):
        message = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if error["type"] == "extra_forbidden":
            message = "unknown key" + did_you_mean(str(error["loc"][-1]), keys)
        field = ".".join(map(str, (prefix, *error["loc"]))).strip(".")
        errors.append(Diagnostic(field=field or None, message=message))
    return InputError(*errors)


AnyModel = TypeVar("AnyModel", bound=Model)


def changed(model: AnyModel, changes: Mapping[str, Any], unset: Sequence[str] = ()) -> AnyModel:
    """Return a model with some fields set and others back at their defaults, or raise InputError."""
    keys = type(model).model_fields
    for key in unset:
        if key not in keys:
            raise InputError(Diagnostic(field="unset", message=f"{key!r} is not a key{did_you_mean(key, keys)}"))
    kept = {key: getattr(model, key) for key in model.model_fields_set - set(unset)}
    try:
        return model.model_validate({**kept, **changes})
    except ValidationError as failure:
        raise refusal(failure, keys, "set") from None


class Change(Model):
    """One edit of a fleet. Its fields are its arguments."""

    @abstractmethod
    def apply(self, fleet: AnyFleet) -> AnyFleet:
        """Return the edited fleet, or raise InputError."""

    def apply_to_matches(self, fleet: AnyFleet) -> tuple[AnyFleet, tuple[Diagnostic, ...]]:
        """Return the fleet as edited wherever this matches, and what matched nothing. Other mistakes raise."""
        try:
            return self.run(fleet, self), ()
        except NoMatchError as failure:
            if failure.rest is None:
                return fleet, failure.errors
            edited, also_unmatched = self.model_copy(update=failure.rest).apply_to_matches(fleet)
            return edited, (*failure.errors, *also_unmatched)

    @property
    def given(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.model_fields_set}

    @classmethod
    def run(cls, fleet: AnyFleet, arguments: "Mapping[str, Any] | Change") -> AnyFleet:
        """Check the arguments and apply them, with every mistake an InputError."""
        try:
            return cls.model_validate(arguments).apply(fleet)
        except ValidationError as failure:
            raise refusal(failure, cls.model_fields) from None


class Rewrite(Change):
    """Gives some fields new values, and puts others back at their defaults."""

    set: dict[Name, Any] = Field(default_factory=dict)
    unset: tuple[Name, ...] = ()

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.set and not self.unset:
            raise ValueError("changes nothing; give set or unset")
        return self

    def rewritten(self, model: AnyModel) -> AnyModel:
        return changed(model, self.set, self.unset)


def _texts(found: Any) -> tuple[str, ...]:
    if found is None:
        return ()
    return found if isinstance(found, tuple) else (str(found),)


def _accepts(wanted: Any, found: Any) -> bool:
    if isinstance(wanted, dict):
        return all(_accepts(value, (found or {}).get(key)) for key, value in wanted.items())
    if isinstance(wanted, tuple):
        return any(text == pattern or fnmatchcase(text, pattern) for pattern in wanted for text in _texts(found))
    return bool(wanted == found)


class Match(Model):
    """Every given field must hold, and a field with several values holds for any one of them."""

    noun: ClassVar[str]
    # The fields that choose, as against those that say what to do.
    criteria: ClassVar[tuple[str, ...]]

    def wanted(self) -> dict[str, Any]:
        return {key: value for key in self.criteria if (value := getattr(self, key)) not in (None, {})}

    def matching(self, candidates: Sequence[Facts]) -> list[int]:
        wanted = self.wanted()
        return [position for position, facts in enumerate(candidates) if _accepts(wanted, facts)]

    def choose(self, candidates: Sequence[Facts]) -> list[int]:
        """As `matching`, but raise NoMatchError if nothing matches, or if any one listed value finds nothing."""
        for key, wanted in self.wanted().items():
            found, unmatched = self._sift(key, wanted, [facts.get(key) for facts in candidates])
            if unmatched:
                raise NoMatchError(*unmatched, rest={key: found} if found else None)
        if chosen := self.matching(candidates):
            return chosen
        keys = " and ".join(self.wanted())
        raise NoMatchError(f"matches nothing: no {self.noun} has that {keys}" if keys else f"there is no {self.noun}")

    def _sift(self, field: str, wanted: Any, found: Sequence[Any]) -> tuple[Any, list[Diagnostic]]:
        """Return a criterion without the listed values that find nothing, and a message for each of those."""
        unmatched = []
        if isinstance(wanted, dict):
            kept = {}
            for key, value in wanted.items():
                kept[key], missed = self._sift(f"{field}.{key}", value, [(each or {}).get(key) for each in found])
                unmatched += missed
            return None if () in kept.values() else kept, unmatched
        if not isinstance(wanted, tuple):
            return wanted, []
        known = {text for each in found for text in _texts(each)}
        idle = [pattern for pattern in wanted if pattern not in known and not _accepts((pattern,), tuple(known))]
        speller = Speller(known)
        for pattern in idle:
            message = f"matches nothing: no {self.noun} has {pattern!r}{speller.hint(pattern)}"
            unmatched.append(Diagnostic(field=field, message=message))
        return tuple(pattern for pattern in wanted if pattern not in idle), unmatched

    def require_criteria(self) -> None:
        if not self.wanted():
            raise InputError(f"chooses no {self.noun}; give one of {', '.join(self.criteria)}")
