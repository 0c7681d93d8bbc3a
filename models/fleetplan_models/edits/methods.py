"""The edits of scenario files, as methods of a fleet."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from fleetplan_models.edits import machines, pools, settings, workloads
from fleetplan_models.edits.base import Change
from fleetplan_models.edits.keywords import (
    Amount,
    Text,
    WhichCommitments,
    WhichMachines,
    WhichPools,
    WhichTypes,
    WhichWorkloads,
    takes,
)
from fleetplan_models.edits.own import apply_edits

if TYPE_CHECKING:
    from fleetplan_models.fleet import Fleet

Fields = Mapping[str, Any]
Keys = Sequence[str]


class Editable:
    """Each method returns a new fleet, and raises InputError if it matches nothing."""

    def _edited(self, change: type[Change], arguments: Mapping[str, Any], **named: Any) -> Self:
        given = {key: value for key, value in named.items() if value is not None}
        return cast("Self", change.run(apply_edits(cast("Fleet", self)), {**arguments, **given}))

    @takes(machines.Lose)
    def lose(self, *, offers: bool = True, **which: Unpack[WhichMachines]) -> Self:
        """Remove machines with their replicas, and take the like off sale: `lose(zone="eu-a")`.

        Args:
            offers: If false, what is on sale stays as it is.
            **which: Fields of the machines to choose; at least one.
        """
        return self._edited(machines.Lose, which, offers=offers)

    @takes(machines.Drain)
    def drain(self, *, offers: bool = True, **which: Unpack[WhichMachines]) -> Self:
        """Have machines emptied, and take the like off sale: `drain(name="web-*")`.

        Args:
            offers: If false, what is on sale stays as it is.
            **which: Fields of the machines to choose; at least one.
        """
        return self._edited(machines.Drain, which, offers=offers)

    @takes(machines.Reprice)
    def reprice(
        self, *, by: Amount | None = None, to: Amount | None = None, offers: bool = True, **which: Unpack[WhichMachines]
    ) -> Self:
        """Change the prices of machines and of the like on sale: `reprice(market="spot", by=1.5)`.

        Args:
            by: A factor.
            to: A price per hour, in place of a factor.
            offers: If false, what is on sale stays as it is.
            **which: Fields of the machines to choose.
        """
        return self._edited(machines.Reprice, which, by=by, to=to, offers=offers)

    @takes(machines.AddMachines)
    def add_machines(self, **fields: Any) -> Self:
        """Declare one more entry of machines: `add_machines(name="new", count=2, instance_type="std-4")`.

        Args:
            **fields: Those of a `Machine`.
        """
        return self._edited(machines.AddMachines, fields)

    @takes(machines.ChangeMachines)
    def change_machines(self, *, set: Fields | None = None, unset: Keys = (), **which: Unpack[WhichMachines]) -> Self:
        """Change fields of machines: `change_machines(zone="eu-a", set={"keep": True})`.

        Args:
            set: New values, by field.
            unset: Fields to put back at their defaults.
            **which: Fields of the machines to choose.
        """
        return self._edited(machines.ChangeMachines, which, set=set, unset=unset)

    @takes(machines.AddInstanceType)
    def add_instance_type(self, **fields: Any) -> Self:
        """Put one more type on offer: `add_instance_type(name="arm-4", arch="arm64", price=0.1)`.

        Args:
            **fields: Those of an `InstanceType`.
        """
        return self._edited(machines.AddInstanceType, fields)

    @takes(machines.ChangeInstanceTypes)
    def change_instance_types(
        self, *, set: Fields | None = None, unset: Keys = (), **which: Unpack[WhichTypes]
    ) -> Self:
        """Change fields of types: `change_instance_types(name="std-*", set={"max_count": 0})`.

        Args:
            set: New values, by field.
            unset: Fields to put back at their defaults.
            **which: Fields of the types to choose.
        """
        return self._edited(machines.ChangeInstanceTypes, which, set=set, unset=unset)

    @takes(pools.AddPool)
    def add_pool(self, **fields: Any) -> Self:
        """Declare one more pool: `add_pool(name="arm", types=["m7g.*"], max=20)`.

        Args:
            **fields: Those of a `Pool`.
        """
        return self._edited(pools.AddPool, fields)

    @takes(pools.ChangePools)
    def change_pools(self, *, set: Fields | None = None, unset: Keys = (), **which: Unpack[WhichPools]) -> Self:
        """Change fields of pools: `change_pools(name="general", set={"max": 40})`.

        Args:
            set: New values, by field.
            unset: Fields to put back at their defaults.
            **which: Fields of the pools to choose.
        """
        return self._edited(pools.ChangePools, which, set=set, unset=unset)

    @takes(workloads.ScaleReplicas)
    def scale_replicas(
        self, *, by: Amount | None = None, to: int | Mapping[str, int] | None = None, **which: Unpack[WhichWorkloads]
    ) -> Self:
        """Scale counts of replicas: `scale_replicas(service="shop", by=2)`. A quorum scales only if it is named.

        Args:
            by: A factor. The result is rounded up.
            to: A count, or a range as `min` and `max`, in place of a factor.
            **which: Fields of the workloads to choose.
        """
        return self._edited(workloads.ScaleReplicas, which, by=by, to=to)

    @takes(workloads.ScaleRequests)
    def scale_requests(self, *, by: Amount, resources: Text | None = None, **which: Unpack[WhichWorkloads]) -> Self:
        """Scale what each replica asks for: `scale_requests(name="db", by=1.5)`.

        Args:
            by: A factor. The result is rounded up.
            resources: What to scale; CPU and memory by default.
            **which: Fields of the workloads to choose.
        """
        return self._edited(workloads.ScaleRequests, which, by=by, resources=resources)

    @takes(workloads.AddWorkload)
    def add_workload(self, **fields: Any) -> Self:
        """Declare one more workload: `add_workload(name="search", replicas=2, requests={"cpu": 1})`.

        Args:
            **fields: Those of a `Workload`.
        """
        return self._edited(workloads.AddWorkload, fields)

    @takes(workloads.ChangeWorkloads)
    def change_workloads(self, *, set: Fields | None = None, unset: Keys = (), **which: Unpack[WhichWorkloads]) -> Self:
        """Change fields of workloads: `change_workloads(category="batch", set={"spot": True})`.

        Args:
            set: New values, by field.
            unset: Fields to put back at their defaults.
            **which: Fields of the workloads to choose.
        """
        return self._edited(workloads.ChangeWorkloads, which, set=set, unset=unset)

    @takes(workloads.DropWorkloads)
    def drop_workloads(self, **which: Unpack[WhichWorkloads]) -> Self:
        """Remove workloads: `drop_workloads(category="batch")`.

        Args:
            **which: Fields of the workloads to choose; at least one.
        """
        return self._edited(workloads.DropWorkloads, which)

    @takes(settings.SetConstraints)
    def set_constraints(self, *, service: str | None = None, workload: str | None = None, **layer: Any) -> Self:
        """Replace a layer of constraints, by default the outermost: `set_constraints(constraints="cpu=4")`.

        Args:
            service: The service whose layer it is.
            workload: The workload whose layer it is.
            **layer: `constraints` or `provider_constraints`. With neither, the layer is removed.
        """
        return self._edited(settings.SetConstraints, layer, service=service, workload=workload)

    @takes(settings.AddCommitment)
    def add_commitment(self, **fields: Any) -> Self:
        """Add a reservation or a spend commitment: `add_commitment(provider="aws", spend=1, discount=0.3)`.

        Args:
            **fields: Those of a `Reservation`, or of a `SpendCommitment`.
        """
        return self._edited(settings.AddCommitment, fields)

    @takes(settings.ChangeCommitments)
    def change_commitments(
        self, *, set: Fields | None = None, unset: Keys = (), **which: Unpack[WhichCommitments]
    ) -> Self:
        """Change fields of commitments: `change_commitments(instance_type="std-4", set={"count": 4})`.

        Args:
            set: New values, by field.
            unset: Fields to put back at their defaults.
            **which: Fields of the commitments to choose.
        """
        return self._edited(settings.ChangeCommitments, which, set=set, unset=unset)

    @takes(settings.DropCommitments)
    def drop_commitments(self, **which: Unpack[WhichCommitments]) -> Self:
        """Remove commitments: `drop_commitments(instance_type="std-4")`.

        Args:
            **which: Fields of the commitments to choose.
        """
        return self._edited(settings.DropCommitments, which)

    @takes(settings.SetPolicy)
    def set_policy(self, *, unset: Keys = (), **fields: Any) -> Self:
        """Change keys of the policy: `set_policy(survive="zone", unset=["budget"])`.

        Args:
            unset: Keys to put back at their defaults.
            **fields: New values, by field of `Policy`.
        """
        return self._edited(settings.SetPolicy, fields, unset=unset)
