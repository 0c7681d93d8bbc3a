"""A relaxation: an edit of the fleet that loosens a rule, in steps. Once a step is checked, it is a remedy."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from fleetplan.problem.layout import Layout
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.quantities import WHOLE_GPU, resource_of

# The keys that take a resource in the units in which it is counted.
WHOLE_KEYS = {"cpu": "cpu_millis", "memory": "memory_mb", "disk": "disk_mb"}
# Amounts change in round numbers of those units.
STRIDES = {"cpu": 50, "memory": 64, "disk": 64, "gpu": 50}


def with_amount(table: Mapping[str, Any], resource: str, amount: int) -> dict[str, Any]:
    """Return a table of resources, as a fleet file holds it, with another amount of one."""
    others = {key: value for key, value in table.items() if resource_of(key) != resource}
    return others | {WHOLE_KEYS.get(resource, resource): amount / WHOLE_GPU if resource == "gpu" else amount}


class Change(NamedTuple):
    """An edit in words, and the fields that it sets."""

    message: str
    fields: dict[str, Any]


class Relaxation(NamedTuple):
    """A remedy that comes in steps from `first` to `last`, each looser than the one before."""

    kind: str
    at_step: Callable[[int], Remedy]
    last: int = 1
    first: int = 1
    # Layouts that are likely to be valid once it is made.
    start: tuple[Layout, ...] = ()


class Target(NamedTuple):
    """What a relaxation edits: the policy, or the entry of this name."""

    section: Literal["workloads", "machines", "instance_types", "pools", "policy"]
    name: str | None = None

    def in_steps(self, kind: str, change: Callable[[int], Change], last: int) -> Relaxation:
        """Return a relaxation with the steps 1 to `last`, given the change that each makes."""

        def at_step(step: int) -> Remedy:
            message, fields = change(step)
            amendment = Amendment(section=self.section, name=self.name, fields=fields)
            return Remedy(kind=kind, message=message, amendments=(amendment,))

        return Relaxation(kind, at_step, last)

    def at_once(self, kind: str, message: str, fields: dict[str, Any]) -> Relaxation:
        """Return a relaxation with one step, which sets these fields."""
        return self.in_steps(kind, lambda _: Change(message, fields), last=1)


POLICY = Target("policy")
