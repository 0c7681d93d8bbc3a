"""Ways to pick machines by what they are, and workloads by their labels."""

import re
from typing import Literal, Self

from pydantic import Field, StrictStr, model_validator

from fleetplan_models.base import Model, Name


def _integer(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,19}", text) else None


class Expression(Model):
    """A test of one label. On a machine the key may also be `machine`, `zone`, `region` or `provider`."""

    key: Name
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"] = "In"
    values: tuple[StrictStr, ...] = ()

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if self.operator in ("Gt", "Lt"):
            if len(self.values) != 1 or _integer(self.values[0]) is None:
                raise ValueError(f"{self.operator} takes one whole number in values")
        elif bool(self.values) != (self.operator in ("In", "NotIn")):
            raise ValueError(f"{self.operator} takes {'no' if self.values else 'one or more'} values")
        return self

    def accepts(self, value: str | None) -> bool:
        """Whether a label passes the test.

        Args:
            value: The label's value, or None if it is absent.
        """
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        number = None if value is None else _integer(value)
        if number is None:
            return False
        return number > int(self.values[0]) if self.operator == "Gt" else number < int(self.values[0])

    def __str__(self) -> str:
        return f"{self.key} {self.operator}" + (f" [{','.join(self.values)}]" if self.values else "")


class WorkloadSelector(Model):
    """Workloads with every one of `labels` that pass every expression. An empty selector takes all."""

    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    match: tuple[Expression, ...] = ()

    def __str__(self) -> str:
        return "{" + ", ".join([*(f"{key}={value}" for key, value in self.labels.items()), *map(str, self.match)]) + "}"


class MachineSelector(Model):
    """The axes that `required` and `prefer` share. An empty axis asks nothing."""

    nodes: tuple[Name, ...] = ()
    regions: tuple[Name, ...] = ()
    zones: tuple[Name, ...] = ()
    providers: tuple[Name, ...] = ()
    gpu_models: tuple[Name, ...] = ()
    mesh_tags: tuple[Name, ...] = ()
    labels: dict[Name, StrictStr] = Field(default_factory=dict)
    # Every expression of `match` holds, and so does every expression of at least one list in `match_any`.
    match: tuple[Expression, ...] = ()
    match_any: tuple[tuple[Expression, ...], ...] = ()
