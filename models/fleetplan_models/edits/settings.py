"""Edits of constraint layers, commitments and the policy."""

from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import StrictBool

from fleetplan_models.base import Name, Number, instead_of
from fleetplan_models.commitments import SomeMonths, Spend, kind_of_commitment
from fleetplan_models.constraints import Layer
from fleetplan_models.edits.base import AnyFleet, Change, Match, NoMatchError, Patterns, Rewrite, changed
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.policy import Policy
from fleetplan_models.workload import Range, count_or

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet


def _require(field: str, name: str, known: list[str]) -> None:
    if name not in known:
        message = f"matches nothing: no {field} is named {name!r}{did_you_mean(name, known)}"
        raise NoMatchError(Diagnostic(field=field, message=message))


class SetConstraints(Layer, Change):
    """With neither a service nor a workload, it is the defaults. With neither language, the layer is removed."""

    service: Name | None = None
    workload: Annotated[Name | None, instead_of("service")] = None

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        layer = {key: getattr(self, key) for key in Layer.model_fields}
        if self.service is not None:
            _require("service", self.service, list(fleet.services))
            service = fleet.services[self.service].replace(**layer)
            return fleet.replace(services={**fleet.services, self.service: service})
        if self.workload is not None:
            _require("workload", self.workload, [each.name for each in fleet.workloads])
            workloads = [each.replace(**layer) if each.name == self.workload else each for each in fleet.workloads]
            return fleet.replace(workloads=workloads)
        return fleet.replace(defaults=layer)


class AddCommitment(Change):
    """The keys of a reservation, or those of a spend commitment."""

    instance_type: Name | None = None
    count: Annotated[int | Range, count_or(None, ranged=True)] | None = None
    price: Number | None = None
    zone: Name | None = None
    provider: Name | None = None
    spend: Spend | None = None
    discount: Number | None = None
    name: Name | None = None
    region: Name | None = None
    types: tuple[Name, ...] | None = None
    flexible: StrictBool | None = None
    term_months: SomeMonths | None = None
    ends_after_month: SomeMonths | None = None
    upfront: Number | None = None
    upfront_share: Number | None = None

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        kind = kind_of_commitment(self.model_fields_set)
        return fleet.replace(commitments=(*fleet.commitments, kind(**self.given)))


class CommitmentMatch(Match):
    """Chooses commitments."""

    name: Patterns | None = None
    instance_type: Patterns | None = None
    zone: Patterns | None = None
    region: Patterns | None = None
    provider: Patterns | None = None

    noun: ClassVar[str] = "commitment"
    criteria: ClassVar[tuple[str, ...]] = ("name", "instance_type", "zone", "region", "provider")

    def pick(self, fleet: "Fleet") -> list[int]:
        return self.choose([dict(deal) for deal in fleet.commitments])


class ChangeCommitments(CommitmentMatch, Rewrite):
    """Sets or unsets fields of commitments."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        deals = list(fleet.commitments)
        for position in self.pick(fleet):
            deals[position] = self.rewritten(deals[position])
        return fleet.replace(commitments=deals)


class DropCommitments(CommitmentMatch, Change):
    """Removes commitments."""

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        gone = self.pick(fleet)
        return fleet.replace(commitments=[deal for at, deal in enumerate(fleet.commitments) if at not in gone])


class SetPolicy(Policy, Change):
    """Sets or unsets keys of the policy."""

    unset: tuple[Name, ...] = ()

    def apply(self, fleet: AnyFleet) -> AnyFleet:
        changes = {key: value for key, value in self.given.items() if key != "unset"}
        if not changes and not self.unset:
            raise InputError("changes nothing; give keys of the policy, or unset")
        return fleet.replace(policy=changed(fleet.policy, changes, self.unset))
