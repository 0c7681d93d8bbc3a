"""What a model allows at a place in a document."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

Location = tuple[str | int, ...]


def _branches(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from _branches(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for branch in get_args(annotation):
            yield from _branches(branch)
    else:
        yield annotation


def _fields(kind: Any) -> dict[str, Any]:
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        return {field.alias or name: field.annotation for name, field in kind.model_fields.items()}
    return {}


def _inside(kind: Any, step: str | int) -> Any:
    origin = get_origin(kind)
    if origin in (dict, Mapping):
        return get_args(kind)[1]
    if origin in (list, tuple):
        return get_args(kind)[0]
    return _fields(kind).get(str(step))


@lru_cache(maxsize=2**10)
def _kinds_at(model_class: type[BaseModel], location: Location) -> tuple[Any, ...]:
    if not location:
        return (model_class,)
    outer = _kinds_at(model_class, location[:-1])
    return tuple(branch for kind in outer for branch in _branches(_inside(kind, location[-1])))


def _any_position(location: Location) -> Location:
    return tuple(0 if isinstance(step, int) else step for step in location)


def keys_at(model_class: type[BaseModel], location: Location) -> tuple[str, ...]:
    """Return the keys of the table at a location."""
    kinds = _kinds_at(model_class, _any_position(location))
    return tuple(dict.fromkeys(key for kind in kinds for key in _fields(kind)))


def words_at(model_class: type[BaseModel], location: Location) -> tuple[str, ...]:
    """Return the fixed words that may stand at a location."""
    kinds = _kinds_at(model_class, _any_position(location))
    return tuple(str(word) for kind in kinds if get_origin(kind) is Literal for word in get_args(kind))
