"""The base class and field types of the schema."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    StrictStr,
    model_validator,
)
from pydantic.alias_generators import to_camel

from fleetplan.importers.kubernetes.quantities import HUGE_PAGES, NATIVE_NAMES, thousandths
from fleetplan_models.errors import did_you_mean
from fleetplan_models.limits import MAX_REPLICAS


class Part(BaseModel):
    """A null stands for an absent field. Fields that the class does not know are remembered by name."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, defer_build=True)

    # The other legal fields, which do not bear on placement; None where any other field is beside the point.
    UNREAD: ClassVar[str | None] = ""
    unknown: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _sort_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        read, legal = _field_names(cls)
        kept = {key: value for key, value in data.items() if key in read and value is not None}
        if cls.UNREAD is not None and not legal.issuperset(data):
            kept["unknown"] = [str(key) for key in data if key not in legal]
        return kept

    def unknown_fields(self, path: str = "") -> Iterator[tuple[str, str]]:
        """Yield the path of each unknown field at any depth, and a clause with its nearest spelling."""
        for key in self.unknown:
            yield path + key, did_you_mean(key, _field_names(type(self))[1])
        for name, value in vars(self).items():
            if isinstance(value, Part):
                yield from value.unknown_fields(f"{path}{_alias(type(self), name)}.")
            elif isinstance(value, tuple) and value and isinstance(value[0], Part):
                for index, item in enumerate(value):
                    yield from item.unknown_fields(f"{path}{_alias(type(self), name)}[{index}].")


class Open(Part):
    """A part of which little matters here, so that its other fields are not checked."""

    UNREAD: ClassVar[str | None] = None


@cache
def _alias(part: type[Part], name: str) -> str:
    return part.model_fields[name].alias or name


@cache
def _field_names(part: type[Part]) -> tuple[frozenset[str], frozenset[str]]:
    read = frozenset(_alias(part, name) for name in part.model_fields if name != "unknown")
    return read, read.union((part.UNREAD or "").split())


def empty(part: type[Part]) -> Any:
    """Default a field to the part with nothing in it."""
    return Field(default_factory=cache(lambda: part.model_validate({})))


def _label_value(value: object) -> object:
    if isinstance(value, bool | int | float):
        raise ValueError("should be text; put it in quotes, as Kubernetes also demands")
    return "" if value is None else value


def _page_size(name: str) -> str:
    if name.startswith(HUGE_PAGES) and not thousandths(name.removeprefix(HUGE_PAGES)):
        raise ValueError("a huge page cannot have a size of 0")
    return name


def _pod_resource(name: str) -> str:
    if name not in NATIVE_NAMES and "/" not in name and not name.startswith(HUGE_PAGES):
        hint = did_you_mean(name, [*NATIVE_NAMES, "nvidia.com/gpu"]) or "; an extended one is named domain/name"
        raise ValueError(f"{name!r} is not a resource that a pod can ask for{hint}")
    return name


def _whole(value: object) -> object:
    """Go programs that pass an object through a generic map write 2000000000 as 2e+09."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _count_or_percent(value: object) -> object:
    value = _whole(value)
    if type(value) is int and 0 <= value <= MAX_REPLICAS:
        return value
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,4}%", value):
        return value
    raise ValueError(f'should be a whole number up to {MAX_REPLICAS:,}, or a percentage as in "25%"')


Text = Annotated[StrictStr, BeforeValidator(_label_value)]
Key = Annotated[StrictStr, Field(min_length=1)]
Labels = dict[Key, Text]
Whole = Annotated[StrictInt, BeforeValidator(_whole)]
Count = Annotated[Whole, Field(ge=0, le=MAX_REPLICAS)]
Int32 = Annotated[Whole, Field(ge=-(2**31), lt=2**31)]
Thousandths = Annotated[int, BeforeValidator(lambda value: 0 if value is None else thousandths(value))]
ResourceName = Annotated[Key, AfterValidator(_page_size)]
Amounts = dict[ResourceName, Thousandths]
Resources = dict[Annotated[ResourceName, AfterValidator(_pod_resource)], Thousandths]
CountOrPercent = Annotated[int | str, BeforeValidator(_count_or_percent)]
