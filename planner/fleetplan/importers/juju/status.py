"""Read what `juju status --format yaml` or `--format json` prints."""

from typing import Annotated, Any, TypeGuard

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictStr

from fleetplan_models.base import Model


def _keys_as_text(value: Any) -> Any:
    """An editor may drop the quotes around a machine's id, or leave a table empty."""
    return {str(key): entry or {} for key, entry in value.items()} if isinstance(value, dict) else value or {}


def _in_order(table: dict[str, Any]) -> dict[str, Any]:
    """Juju's JSON puts machine 10 before machine 2, and its YAML does not. Both must give one fleet."""
    return {key: table[key] for key in sorted(table, key=lambda key: (len(key), key))}


_ByName = BeforeValidator(_keys_as_text)
_Id = Annotated[StrictStr, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class _Table(Model):
    """A table of the status, less all that does not bear on placement."""

    model_config = ConfigDict(extra="ignore")


class _Condition(_Table):
    """The status of an agent or a workload."""

    current: StrictStr = "unknown"


class MachineStatus(_Table):
    """A machine. `hardware` is missing until the cloud has started it."""

    hardware: StrictStr = ""
    constraints: StrictStr = ""
    agent: _Condition = Field(_Condition(), alias="juju-status")
    containers: dict[Any, Any] | None = None
    controller: StrictStr = Field("", alias="controller-member-status")


class UnitStatus(_Table):
    """A unit. Its `machine` is an id, a container such as `0/lxd/1`, or missing until it has one."""

    machine: _Id = ""
    agent: _Condition = Field(_Condition(), alias="juju-status")
    workload: _Condition = Field(_Condition(), alias="workload-status")

    @property
    def host(self) -> str:
        return self.machine.partition("/")[0]

    @property
    def serves(self) -> bool:
        """A charm that reports nothing stays `unknown`, and is taken to work."""
        return self.workload.current in ("active", "unknown") and self.agent.current not in ("lost", "failed", "error")


class _ApplicationStatus(_Table):
    """An application. A subordinate one lists no units of its own."""

    units: Annotated[dict[StrictStr, UnitStatus], _ByName, AfterValidator(_in_order)] = Field(default_factory=dict)


class _ModelStatus(_Table):
    """The model, and the cloud that it runs on."""

    type: StrictStr = "iaas"
    region: StrictStr = ""


class Status(_Table):
    """The machines and units that a model has."""

    model: Annotated[_ModelStatus, BeforeValidator(lambda value: value if isinstance(value, dict) else {})]
    machines: Annotated[dict[StrictStr, MachineStatus], _ByName, AfterValidator(_in_order)] = Field(
        default_factory=dict
    )
    applications: Annotated[dict[StrictStr, _ApplicationStatus], _ByName] = Field(default_factory=dict)


def is_status(document: object) -> TypeGuard[dict[str, Any]]:
    """Tell a status from a bundle, which names no model."""
    return (
        isinstance(document, dict)
        and "model" in document
        and not document.keys().isdisjoint(Status.model_fields.keys() - {"model"})
    )
