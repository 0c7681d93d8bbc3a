"""The base class and field types that every model shares."""

from collections.abc import Iterable
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StrictInt,
    StrictStr,
    ValidationError,
    ValidationInfo,
)

from fleetplan_models.limits import MAX_MONTHS, MAX_NAME_LENGTH, MAX_NUMBER, MAX_REPLICAS
from fleetplan_models.native import has_foreign, native


class Model(BaseModel):
    """A frozen value that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    if not TYPE_CHECKING:
        # Looking for numpy's values costs as much as validating, so it waits until something is refused.

        def __init__(self, /, **fields: Any) -> None:
            try:
                super().__init__(**fields)
            except ValidationError:
                if not has_foreign(fields):
                    raise
                super().__init__(**native(fields))

        # Without this mark, pydantic would call it for every nested model too.
        __init__.__pydantic_base_init__ = True

        @classmethod
        def model_validate(cls, obj: Any, **options: Any) -> Self:
            try:
                return super().model_validate(obj, **options)
            except ValidationError:
                if not has_foreign(obj):
                    raise
                return super().model_validate(native(obj), **options)

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed.

        Args:
            **changes: New values, by field.
        """
        return self.model_validate({**{name: getattr(self, name) for name in self.model_fields_set}, **changes})


def as_decimal(value: object) -> Decimal:
    """Return a number of a file as the decimal that was written."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise ValueError("should be a number" + (", without quotes" if isinstance(value, str) else ""))
    return Decimal(str(value))


def instead_of(other: str, advice: str = "keep one") -> AfterValidator:
    """Refuse a field that is given together with an earlier one."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if value not in (None, ()) and info.data.get(other) is not None:
            raise ValueError(f"both {other} and {info.field_name} are given; {advice}")
        return value

    return AfterValidator(validate)


def plain_number(value: Decimal) -> int | float:
    """Return a decimal as JSON and TOML write it."""
    return int(value) if value == int(value) else float(value)


Name = Annotated[StrictStr, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Count = Annotated[StrictInt, Field(ge=0, le=MAX_REPLICAS)]
# Decimal, so that 0.1 is one tenth and money adds up exactly.
Number = Annotated[
    Decimal,
    Field(ge=0, le=MAX_NUMBER, allow_inf_nan=False, decimal_places=24),
    BeforeValidator(as_decimal, json_schema_input_type=float),
    PlainSerializer(plain_number, when_used="json"),
]
Share = Annotated[Number, Field(le=1)]
Positive = Annotated[Number, Field(gt=0)]
Months = Annotated[StrictInt, Field(ge=0, le=MAX_MONTHS)]


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a name is one of the patterns, in which `*` and `?` are wildcards and letter case plays no part."""
    return any(fnmatchcase(name.lower(), pattern.lower()) or name == pattern for pattern in patterns)
