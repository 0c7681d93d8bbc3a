"""What each replica is charged: its largest share of its machine."""

from fractions import Fraction

import numpy as np

from fleetplan.operations.cost.account import Account, Parts
from fleetplan.problem.layout import Layout
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.cost import IDLE, UNNAMED, UNUSED_COMMITMENTS
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.quantities import WHOLE_GPU
from fleetplan_models.resolved import ResolvedMachine

KEYS = ("service", "workload", "zone", "pool", "market")
_LABEL = "label:"
# Shares are floats. Their sums are rounded to this many places, and a rest below that precision is no idle capacity.
_PLACES = 9


def _size(machine: ResolvedMachine, resource: str) -> int:
    return machine.gpu_count * WHOLE_GPU if resource == "gpu" else (machine.allocatable or {}).get(resource, 0)


def _shares(problem: Problem, layout: Layout) -> Floats:
    """Return the share of its machine that each replica is charged."""
    machines = [problem.candidates[candidate] for candidate in layout.candidates.tolist()]
    shares = np.zeros(len(layout.workload))
    for resource in {resource for workload in problem.workloads for resource in workload.requests}:
        demand = np.array([workload.requests.get(resource, 0) for workload in problem.workloads], dtype=np.float64)
        size = np.array([_size(machine, resource) for machine in machines], dtype=np.float64)[layout.machine]
        shares = np.maximum(shares, np.divide(demand[layout.workload], size, out=np.zeros(len(size)), where=size > 0))
    # Nothing is known to be idle on a machine with no size, so its replicas share it equally.
    unsized = np.array([machine.allocatable is None for machine in machines], dtype=np.bool_)
    shares[unsized[layout.machine]] = 1
    taken = np.bincount(layout.machine, shares, len(machines))
    scaled: Floats = shares / np.maximum(taken, 1)[layout.machine]
    return scaled


def replica_charges(account: Account) -> Floats:
    """Return the hourly charge of each replica of an account's layout."""
    return _shares(account.problem, account.layout) * account.machine_charges()[account.layout.machine]


def _label_names(problem: Problem, label: str) -> tuple[bool, list[str | None]]:
    if any(label in workload.spec.labels for workload in problem.workloads):
        return True, [workload.spec.labels.get(label) for workload in problem.workloads]
    if any(label in machine.labels for machine in problem.candidates):
        return False, [machine.labels.get(label) for machine in problem.candidates]
    known = {key for workload in problem.workloads for key in workload.spec.labels}
    known |= {key for machine in problem.candidates for key in machine.labels}
    message = f"no workload or machine has the label {label!r}{did_you_mean(label, known)}"
    raise InputError(Diagnostic(field="by", message=message))


def _groups(problem: Problem, layout: Layout, by: str) -> tuple[list[str], Ints]:
    """Return the names of a key's groups, and the group of each replica."""
    if by.startswith(_LABEL):
        of_workloads, names = _label_names(problem, by.removeprefix(_LABEL))
    elif by in ("service", "workload"):
        of_workloads, names = True, [each.name if by == "workload" else each.spec.service for each in problem.workloads]
    elif by in KEYS:
        of_workloads, names = False, [getattr(machine, by) for machine in problem.candidates]
    else:
        message = f"{by!r} should be {', '.join(KEYS)} or {_LABEL}NAME{did_you_mean(by, KEYS)}"
        raise InputError(Diagnostic(field="by", message=message))
    groups, group_of = number_values(name or UNNAMED for name in names)
    return list(map(str, groups)), group_of[layout.workload if of_workloads else layout.candidates[layout.machine]]


def charges_by(account: Account, by: str) -> Parts:
    """Split a bill by a key of `fleetplan cost`, with idle capacity and unused commitments apart."""
    names, group_of = _groups(account.problem, account.layout, by)
    sums = np.bincount(group_of, replica_charges(account), len(names)).tolist()
    parts = {name: round(Fraction(charge), _PLACES) for name, charge in zip(names, sums, strict=True) if charge}
    idle = account.total - account.wasted - sum(parts.values())
    if parts and idle < Fraction(len(parts), 10**_PLACES) * max(Fraction(1), account.total):
        parts[max(parts, key=parts.__getitem__)] += idle
        idle = Fraction(0)
    # A workload may bear either name, and then shares its row.
    for name, amount in ((IDLE, idle), (UNUSED_COMMITMENTS, account.wasted)):
        parts[name] = parts.get(name, 0) + amount
    return parts
