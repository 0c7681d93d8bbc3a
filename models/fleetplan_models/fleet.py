"""A fleet as users declare it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, StrictInt

from fleetplan_models.base import Model, Name
from fleetplan_models.commitments import Commitment
from fleetplan_models.constraints import Layer
from fleetplan_models.cost import Chargeback
from fleetplan_models.custom import CustomRule
from fleetplan_models.display import Displayed
from fleetplan_models.edits.edit import Edit
from fleetplan_models.edits.methods import Editable
from fleetplan_models.errors import Diagnostic
from fleetplan_models.limits import FORMAT, MAX_EDITS, MAX_FLOWS, MAX_POOLS
from fleetplan_models.machine import Catalog, InstanceType, Machine
from fleetplan_models.operations import operations
from fleetplan_models.policy import DisruptionBudget, Policy, Service, TaintEffect
from fleetplan_models.pool import Pool
from fleetplan_models.relations import Flow, WorkloadSet
from fleetplan_models.workload import Workload

if TYPE_CHECKING:
    from fleetplan_models.plan import Plan


def _known_format(number: int) -> int:
    if number > FORMAT:
        raise ValueError(f"format {number} is newer than this fleetplan, which reads format {FORMAT}; upgrade it")
    return number


Format = Annotated[StrictInt, Field(ge=1), AfterValidator(_known_format)]


class Origin(NamedTuple):
    """Where something was written."""

    file: str | None
    field: str


class ImportStamp(Model):
    """Says that the file was imported after a state was recorded, so that what it observed outranks that state."""

    # A digest of that state.
    supersedes: Name


class History(NamedTuple):
    """What a fleet's state says beyond the fleet itself: how often it was written, and what it released."""

    serial: int = 0
    released: tuple[str, ...] = ()


class Fleet(Editable, Displayed, Model):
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
    imports: tuple[ImportStamp, ...] = ()

    _origins: Mapping[tuple[str, str], Origin] = PrivateAttr(default_factory=dict)
    _rules: tuple[CustomRule, ...] = PrivateAttr(default=())
    _store: Any = PrivateAttr(default=None)
    _notices: tuple[Diagnostic, ...] = PrivateAttr(default=())
    _history: History = PrivateAttr(default=History())

    def replace(self, **changes: Any) -> Self:
        """Return a validated copy with some fields changed. It keeps the rules of the caller's own.

        Args:
            **changes: New values, by field.
        """
        fleet = super().replace(**changes)
        fleet._origins, fleet._rules, fleet._store = self._origins, self._rules, self._store
        fleet._notices, fleet._history = self._notices, self._history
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

    def with_history(self, history: History) -> Self:
        """Return a copy that knows what its state says.

        Args:
            history: What the state says beyond the fleet itself.
        """
        fleet = self.model_copy()
        fleet._history = history
        return fleet

    @property
    def history(self) -> History:
        """What its state says beyond the fleet itself."""
        return self._history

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
    def cost(self) -> Chargeback:
        """Its bill as it stands, by service."""
        return operations().cost(self)

    def after(self, plan: "Plan") -> "Fleet":
        """Return the fleet as it will be once a plan is carried out. No file is written.

        Args:
            plan: A plan for this fleet. If it has no waves or breaks a rule, InputError says so.
        """
        return operations().after(self, plan)

    @property
    def rules(self) -> tuple[CustomRule, ...]:
        """The rules of the caller's own that bind it."""
        return self._rules

    @property
    def store(self) -> Any:
        """The object that those rules find in their context."""
        return self._store
