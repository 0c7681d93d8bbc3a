"""A fleet as users declare it."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, StrictInt

from fleetplan_models.base import Model, Name
from fleetplan_models.constraints import Layer
from fleetplan_models.custom import CustomRule
from fleetplan_models.display import Displayed
from fleetplan_models.edits import machines as machine_edits
from fleetplan_models.edits import settings as setting_edits
from fleetplan_models.edits import workloads as workload_edits
from fleetplan_models.edits.edit import Edit
from fleetplan_models.errors import Diagnostic
from fleetplan_models.limits import FORMAT, MAX_EDITS, MAX_FLOWS, MAX_POOLS
from fleetplan_models.machine import Catalog, InstanceType, Machine
from fleetplan_models.policy import Commitment, DisruptionBudget, Policy, Service, TaintEffect
from fleetplan_models.pool import Pool
from fleetplan_models.relations import Flow, WorkloadSet
from fleetplan_models.workload import Workload


def _known_format(number: int) -> int:
    if number > FORMAT:
        raise ValueError(f"format {number} is newer than this fleetplan, which reads format {FORMAT}; upgrade it")
    return number


Format = Annotated[StrictInt, Field(ge=1), AfterValidator(_known_format)]


class Origin(NamedTuple):
    """Where something was written."""

    file: str | None
    field: str


class Fleet(Displayed, Model):
    """The machines, what may be bought, the workloads and the policy. Its fields are the keys of a fleet file."""

    format: Format = FORMAT
    # Such as USD. It is shown beside prices, which are never converted.
    currency: Name | None = None
    catalogs: tuple[Annotated[Catalog, BeforeValidator(lambda v: {"path": v} if isinstance(v, str) else v)], ...] = ()
    defaults: Layer = Layer()
    services: dict[Name, Service] = Field(default_factory=dict)
    taints: dict[Name, TaintEffect] = Field(default_factory=dict)
    policy: Policy = Policy()
    machines: tuple[Machine, ...] = ()
    instance_types: tuple[InstanceType, ...] = ()
    commitments: tuple[Commitment, ...] = ()
    workloads: tuple[Workload, ...] = ()
    disruption_budgets: tuple[DisruptionBudget, ...] = ()
    pools: Annotated[tuple[Pool, ...], Field(max_length=MAX_POOLS)] = ()
    sets: tuple[WorkloadSet, ...] = ()
    traffic: Annotated[tuple[Flow, ...], Field(max_length=MAX_FLOWS)] = ()
    # Applied in order, once the files are joined and the catalogs are read.
    edits: Annotated[tuple[Edit, ...], Field(max_length=MAX_EDITS)] = ()

    _origins: Mapping[tuple[str, str], Origin] = PrivateAttr(default_factory=dict)
    _rules: tuple[CustomRule, ...] = PrivateAttr(default=())
    _store: Any = PrivateAttr(default=None)
    _notices: tuple[Diagnostic, ...] = PrivateAttr(default=())

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed. It keeps the rules of the caller's own.

        Args:
            **changes: New values, by field.
        """
        fleet = super().replace(**changes)
        fleet._origins, fleet._rules, fleet._store = self._origins, self._rules, self._store
        fleet._notices = self._notices
        return fleet

    def with_notices(self, notices: Iterable[Diagnostic]) -> Self:
        """Return the fleet with more warnings from its reading, which then travel with its plans.

        Args:
            notices: What its content does not show, such as a file that was skipped.
        """
        if not (more := tuple(notices)):
            return self
        fleet = self.model_copy()
        fleet._notices = (*self._notices, *more)
        return fleet

    @property
    def notices(self) -> tuple[Diagnostic, ...]:
        """The warnings from its reading."""
        return self._notices

    def with_policy(self, **changes: Any) -> Self:
        """Return a copy with some keys of its policy changed.

        Args:
            **changes: New values, by field of `Policy`.
        """
        return self.replace(policy=self.policy.replace(**changes))

    def with_origins(self, origins: Mapping[tuple[str, str], Origin]) -> Self:
        """Return a copy that remembers where its entries were written.

        Args:
            origins: By section and key: a name, a policy key or a position. `(section, "")` stands for a whole section,
                and `("", "")` for the whole fleet.
        """
        fleet = self.model_copy()
        fleet._origins = {**self._origins, **origins}
        return fleet

    def locate(self, section: str, key: str = "", field: str = "") -> Origin:
        """Return the file and field path of an entry, as in `locate("workloads", "web", "requests.cpu")`.

        Args:
            section: A top-level key of the fleet.
            key: The entry in that section, or nothing for all of it.
            field: A dotted path inside the entry.
        """
        origin = self._origins.get((section, key))
        if origin is None:
            wider = self._origins.get((section, "")) or self._origins.get(("", ""))
            origin = Origin(wider.file if wider else None, f"{section}.{key}" if key else section)
        return Origin(origin.file, f"{origin.field}.{field}" if field else origin.field)

    def with_rules(self, *rules: CustomRule, store: Any = None) -> Self:
        """Return the fleet bound by more rules of the caller's own.

        Args:
            *rules: Filters, limits and sorters.
            store: Any object, which their context carries. None keeps the one that the fleet has.
        """
        fleet = self.model_copy()
        fleet._rules = (*self._rules, *rules)
        fleet._store = self._store if store is None else store
        return fleet

    @property
    def rules(self) -> tuple[CustomRule, ...]:
        """The rules of the caller's own that bind it."""
        return self._rules

    @property
    def store(self) -> Any:
        """The object that those rules find in their context."""
        return self._store

    # The edits of scenario files. Each returns a new fleet, and raises InputError if it matches nothing.

    def lose(self, **arguments: Any) -> Self:
        """Remove machines with their replicas, and take the like off sale: `lose(zone="eu-a")`.

        Args:
            **arguments: Fields of the machines to choose. With `offers=False`, what is on sale stays as it is.
        """
        return machine_edits.Lose.run(self, arguments)

    def drain(self, **arguments: Any) -> Self:
        """Have machines emptied, and take the like off sale: `drain(name="web-*")`.

        Args:
            **arguments: Fields of the machines to choose. With `offers=False`, what is on sale stays as it is.
        """
        return machine_edits.Drain.run(self, arguments)

    def reprice(self, **arguments: Any) -> Self:
        """Change prices `by` a factor or `to` an hourly price: `reprice(market="spot", by=1.5)`.

        Args:
            **arguments: Fields of the machines to choose, and `by` or `to`. With `offers=False`, what is on sale stays
                as it is.
        """
        return machine_edits.Reprice.run(self, arguments)

    def add_machines(self, **arguments: Any) -> Self:
        """Declare one more entry of machines: `add_machines(name="new", count=2, instance_type="std-4")`.

        Args:
            **arguments: The fields of a `Machine`.
        """
        return machine_edits.AddMachines.run(self, arguments)

    def change_machines(self, **arguments: Any) -> Self:
        """Set or unset fields of machines: `change_machines(zone="eu-a", set={"keep": True})`.

        Args:
            **arguments: Fields of the machines to choose; `set`, a table of new values; `unset`, a list of keys.
        """
        return machine_edits.ChangeMachines.run(self, arguments)

    def add_instance_type(self, **arguments: Any) -> Self:
        """Put one more type on offer: `add_instance_type(name="arm-4", arch="arm64", price=0.1)`.

        Args:
            **arguments: The fields of an `InstanceType`.
        """
        return machine_edits.AddInstanceType.run(self, arguments)

    def change_instance_types(self, **arguments: Any) -> Self:
        """Set or unset fields of types: `change_instance_types(name="std-*", set={"max_count": 0})`.

        Args:
            **arguments: Fields of the types to choose; `set`, a table of new values; `unset`, a list of keys.
        """
        return machine_edits.ChangeInstanceTypes.run(self, arguments)

    def scale_replicas(self, **arguments: Any) -> Self:
        """Scale counts `by` a factor, rounding up, or `to` a count: `scale_replicas(service="shop", by=2)`.

        Args:
            **arguments: Fields of the workloads to choose, and `by` or `to`.
        """
        return workload_edits.ScaleReplicas.run(self, arguments)

    def scale_requests(self, **arguments: Any) -> Self:
        """Scale CPU and memory, or the given `resources`: `scale_requests(name="db", by=1.5)`.

        Args:
            **arguments: Fields of the workloads to choose, the factor `by`, and perhaps `resources`.
        """
        return workload_edits.ScaleRequests.run(self, arguments)

    def add_workload(self, **arguments: Any) -> Self:
        """Declare one more workload: `add_workload(name="search", replicas=2, requests={"cpu": 1})`.

        Args:
            **arguments: The fields of a `Workload`.
        """
        return workload_edits.AddWorkload.run(self, arguments)

    def change_workloads(self, **arguments: Any) -> Self:
        """Set or unset fields of workloads: `change_workloads(category="batch", set={"spot": True})`.

        Args:
            **arguments: Fields of the workloads to choose; `set`, a table of new values; `unset`, a list of keys.
        """
        return workload_edits.ChangeWorkloads.run(self, arguments)

    def drop_workloads(self, **arguments: Any) -> Self:
        """Remove workloads: `drop_workloads(category="batch")`.

        Args:
            **arguments: Fields of the workloads to choose; at least one.
        """
        return workload_edits.DropWorkloads.run(self, arguments)

    def set_constraints(self, **arguments: Any) -> Self:
        """Replace the layer of a `service`, a `workload` or the defaults: `set_constraints(constraints="cpu=4")`.

        Args:
            **arguments: `service`, `workload` or neither, and `constraints` or `provider_constraints`.
        """
        return setting_edits.SetConstraints.run(self, arguments)

    def add_commitment(self, **arguments: Any) -> Self:
        """Add a reservation or a spend commitment: `add_commitment(provider="aws", spend=1, discount=0.3)`.

        Args:
            **arguments: The fields of a `Reservation`, or of a `SpendCommitment`.
        """
        return setting_edits.AddCommitment.run(self, arguments)

    def change_commitments(self, **arguments: Any) -> Self:
        """Set fields of commitments: `change_commitments(instance_type="std-4", set={"count": 4})`.

        Args:
            **arguments: Fields of the commitments to choose; `set`, a table of new values; `unset`, a list of keys.
        """
        return setting_edits.ChangeCommitments.run(self, arguments)

    def drop_commitments(self, **arguments: Any) -> Self:
        """Remove commitments: `drop_commitments(instance_type="std-4")`.

        Args:
            **arguments: Fields of the commitments to choose.
        """
        return setting_edits.DropCommitments.run(self, arguments)

    def set_policy(self, **arguments: Any) -> Self:
        """Set or unset keys of the policy: `set_policy(survive="zone", unset=["budget"])`.

        Args:
            **arguments: Fields of `Policy`, and `unset`, a list of keys.
        """
        return setting_edits.SetPolicy.run(self, arguments)
