"""One edit as a scenario file holds it: a method of Fleet by name, with its arguments."""

from typing import Self

from pydantic import model_validator

from fleetplan_models.base import Model
from fleetplan_models.edits import machines, pools, settings, workloads
from fleetplan_models.edits.base import Change


class Edit(Model):
    """An edit as a scenario file writes it: a table whose one key names the change."""

    lose: machines.Lose | None = None
    drain: machines.Drain | None = None
    reprice: machines.Reprice | None = None
    add_machines: machines.AddMachines | None = None
    change_machines: machines.ChangeMachines | None = None
    add_instance_type: machines.AddInstanceType | None = None
    change_instance_types: machines.ChangeInstanceTypes | None = None
    add_pool: pools.AddPool | None = None
    change_pools: pools.ChangePools | None = None
    scale_replicas: workloads.ScaleReplicas | None = None
    scale_requests: workloads.ScaleRequests | None = None
    add_workload: workloads.AddWorkload | None = None
    change_workloads: workloads.ChangeWorkloads | None = None
    drop_workloads: workloads.DropWorkloads | None = None
    set_constraints: settings.SetConstraints | None = None
    add_commitment: settings.AddCommitment | None = None
    change_commitments: settings.ChangeCommitments | None = None
    drop_commitments: settings.DropCommitments | None = None
    set_policy: settings.SetPolicy | None = None

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        given = [name for name, change in self if change is not None]
        if len(given) != 1:
            found = f"holds {' and '.join(given)}, which have no order" if given else "is empty"
            raise ValueError(f'{found}; write one edit a table, as in {{ lose = {{ zone = "eu-a" }} }}')
        return self

    @property
    def named(self) -> tuple[str, Change]:
        return next((name, change) for name, change in self if change is not None)
