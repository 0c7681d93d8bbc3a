"""The keywords of a fleet's edit methods, for type checkers and for `help`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypedDict, TypeVar, get_args

from pydantic.fields import FieldInfo

from fleetplan_models.edits.base import Change

Method = TypeVar("Method", bound=Callable[..., Any])
# One value or several, each of which may hold `*` and `?`.
Text = str | Sequence[str]
Amount = float | Decimal
Sizes = Mapping[str, str | float]


class WhichMachines(TypedDict, total=False):
    """The keywords that choose machines and offers."""

    name: Text
    provider: Text
    region: Text
    zone: Text
    arch: Text
    instance_type: Text
    market: Text
    pool: Text
    mesh_tags: Text
    taints: Text
    sovereign_group: Text
    sovereign_role: Text
    labels: Mapping[str, Text]
    provider_spec: Mapping[str, Text | float]
    allocatable: Sizes
    nominal: Sizes
    committed: Sizes
    soft_limit: Sizes
    gpus: Mapping[str, str | int]
    performance: Amount
    price: Amount
    price_per_month: Amount
    keep: bool
    down: bool
    retires_after_month: int
    first: int


class WhichWorkloads(TypedDict, total=False):
    """The keywords that choose workloads."""

    name: Text
    service: Text
    category: Text
    archetype: Text
    kind: Text
    on_failure: Text
    labels: Mapping[str, Text]
    priority: int
    essential: bool
    quorum: bool


class WhichTypes(TypedDict, total=False):
    """The keywords that choose instance types."""

    name: Text
    provider: Text
    region: Text
    arch: Text
    labels: Mapping[str, Text]


class WhichPools(TypedDict, total=False):
    """The keywords that choose pools."""

    name: Text
    autoscaler: Text
    labels: Mapping[str, Text]


class WhichCommitments(TypedDict, total=False):
    """The keywords that choose commitments."""

    name: Text
    instance_type: Text
    zone: Text
    region: Text
    provider: Text


def _keyword(name: str, field: FieldInfo, annotation: Any) -> inspect.Parameter:
    default = inspect.Parameter.empty if field.is_required() else field.get_default(call_default_factory=True)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def takes(change: type[Change]) -> Callable[[Method], Method]:
    """Spell out a method's `**keywords` in its signature, as the fields of its edit, so that notebooks offer them."""

    def spell_out(method: Method) -> Method:
        signature = inspect.signature(method)
        *named, rest = signature.parameters.values()
        types = {name: kind for table in get_args(rest.annotation) for name, kind in table.__annotations__.items()}
        spelt = [
            _keyword(name, field, types.get(name, inspect.Parameter.empty))
            for name, field in change.model_fields.items()
            if name not in signature.parameters
        ]
        vars(method)["__signature__"] = signature.replace(parameters=[*named, *spelt])
        return method

    return spell_out
