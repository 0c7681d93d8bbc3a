"""The axes of `required` and `prefer`: names, places, tags, labels and match expressions."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from fleetplan.problem.primitives import MachineTest, Mismatch
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.selectors import Expression, MachineSelector

_MEMBERSHIP = {
    "nodes": "name",
    "regions": "region",
    "zones": "zone",
    "providers": "provider",
    "gpu_models": "gpu_model",
}


@dataclass(frozen=True)
class OneOf(MachineTest):
    """The machine has the field, and its value is in the list."""

    field: str
    values: tuple[str, ...]

    @property
    def view(self) -> Hashable:
        return self.field

    @property
    def accepted(self) -> Collection[Hashable]:
        return self.values

    def read(self, machine: ResolvedMachine) -> Hashable:
        value: str | None = getattr(machine, self.field)
        return value

    def mismatch(self, seen: str | None) -> Mismatch | None:
        if seen in self.values:
            return None
        wanted, field = ", ".join(self.values), self.field.replace("_", " ")
        if self.field == "name":
            return Mismatch(f"is not among the named machines ({wanted})", wanted, seen or "a new machine")
        has = f"its {field} is {seen}" if seen else f"it has no {field}"
        return Mismatch(f"{has}; wanted {wanted}", wanted, seen or "none")

    def describe(self) -> str:
        return f"{self.field} in [{','.join(self.values)}]"


@dataclass(frozen=True)
class HasTags(MachineTest):
    """The machine has every one of the mesh tags."""

    tags: tuple[str, ...]
    view = "mesh_tags"

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.mesh_tags

    def mismatch(self, seen: tuple[str, ...]) -> Mismatch | None:
        missing = [tag for tag in self.tags if tag not in seen]
        if not missing:
            return None
        return Mismatch(f"lacks the tag {', '.join(missing)}", ", ".join(self.tags), ", ".join(seen) or "none")

    def describe(self) -> str:
        return f"mesh_tags has [{','.join(self.tags)}]"


@dataclass(frozen=True)
class HasLabels(MachineTest):
    """The machine has every one of the labels, with that value."""

    labels: tuple[tuple[str, str], ...]

    @property
    def view(self) -> Hashable:
        return "labels", *(key for key, _ in self.labels)

    def read(self, machine: ResolvedMachine) -> Hashable:
        return tuple(machine.labels.get(key) for key, _ in self.labels)

    def mismatch(self, seen: tuple[str | None, ...]) -> Mismatch | None:
        wrong = [(key, value, has) for (key, value), has in zip(self.labels, seen, strict=True) if has != value]
        if not wrong:
            return None
        wanted = ", ".join(f"{key}={value}" for key, value, _ in wrong)
        actual = ", ".join(f"no {key}" if has is None else f"{key}={has}" for key, _, has in wrong)
        return Mismatch(f"it has {actual}; wanted the label {wanted}", wanted, actual)

    def describe(self) -> str:
        return "labels " + ",".join(f"{key}={value}" for key, value in self.labels)


@dataclass(frozen=True)
class MatchesAny(MachineTest):
    """Every expression of at least one term holds."""

    terms: tuple[tuple[Expression, ...], ...]

    @property
    def _keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(test.key for term in self.terms for test in term))

    @property
    def view(self) -> Hashable:
        return "domains", *self._keys

    def read(self, machine: ResolvedMachine) -> Hashable:
        return tuple((key, machine.domain(key)) for key in self._keys)

    def mismatch(self, seen: tuple[tuple[str, str | None], ...]) -> Mismatch | None:
        values = dict(seen)
        if any(all(test.accepts(values[test.key]) for test in term) for term in self.terms):
            return None
        actual = ", ".join(f"no {key}" if value is None else f"{key}={value}" for key, value in seen)
        return Mismatch(f"it has {actual}; wanted {self.describe()}", self.describe(), actual)

    def describe(self) -> str:
        return " or ".join(" and ".join(map(str, term)) for term in self.terms)


@dataclass(frozen=True)
class HasDomain(MachineTest):
    """The machine lies in some domain of the key."""

    key: str

    @property
    def view(self) -> Hashable:
        return "has", self.key

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.domain(self.key) is not None

    def mismatch(self, seen: bool) -> Mismatch | None:
        return None if seen else Mismatch(f"it has no {self.key} to count by", f"a {self.key}", "none")

    def describe(self) -> str:
        return f"has a {self.key}"


class Axis(NamedTuple):
    """One thing that a selector asks: the rule's name, the selector's field, and the test."""

    rule: str
    field: str
    test: MachineTest


def selector_tests(selector: MachineSelector) -> Iterator[Axis]:
    """Yield each axis that asks something."""
    if not selector.model_fields_set:
        return
    for axis, field in _MEMBERSHIP.items():
        if values := getattr(selector, axis):
            yield Axis(axis, axis, OneOf(field, values))
    if selector.mesh_tags:
        yield Axis("mesh_tags", "mesh_tags", HasTags(selector.mesh_tags))
    if selector.labels:
        yield Axis("labels", "labels", HasLabels(tuple(selector.labels.items())))
    if selector.match:
        yield Axis("match", "match", MatchesAny((selector.match,)))
    if selector.match_any:
        yield Axis("match", "match_any", MatchesAny(selector.match_any))
