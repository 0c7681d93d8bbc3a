"""Why a fleet has no plan, and what would give it one."""

from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from fleetplan_models.base import Model


class Cause(Model):
    """One of the rules that cannot hold together, or that block the rollout."""

    rule: str
    workload: str | None = None
    message: str
    file: str | None = None
    field: str | None = None
    # Where many workloads take part by the same rule, one cause stands for them all, and `field` is the first one's.
    workloads: tuple[str, ...] | None = None

    @model_serializer(mode="wrap")
    def _with_workload(self, serialize: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """`workload` is always written, as null for a rule of the whole fleet."""
        return {"rule": self.rule, "workload": None, **serialize(self)}


class Amendment(Model):
    """New values for some fields of the policy or of one entry. A machine that is not there yet is added."""

    section: Literal["workloads", "machines", "instance_types", "pools", "policy"]
    name: str | None = None
    # As in a fleet file. None takes a field out.
    fields: dict[str, Any]


class Remedy(Model):
    """A change to the fleet that was checked by solving again."""

    kind: str
    message: str
    amendments: tuple[Amendment, ...] = ()
