"""Put yah's placement questions to admission, the one selector."""

from bisect import bisect_left
from collections.abc import Sequence

from fleetplan.importers.yah.infra import MachineConfig, inert_vocabulary
from fleetplan.solve.admission.admit import admit
from fleetplan_models.admission import Admission
from fleetplan_models.fleet import Fleet
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Workload


class PlacementError(LookupError):
    """No machine will do, or too few. `admission` holds the rules that block each candidate."""

    def __init__(self, message: str, admission: Admission | None = None) -> None:
        super().__init__(message)
        self.admission = admission


def _free_to_name_any_node(workload: Workload) -> Workload:
    """A fleet may name only its own machines, but here a pin to some other machine is simply a mismatch."""
    required = workload.required
    if not required.nodes:
        return workload
    pin = Expression(key="machine", values=required.nodes)
    return workload.replace(required=required.replace(nodes=(), match=(*required.match, pin)))


def ask(pool: Sequence[MachineConfig], workloads: Sequence[Workload]) -> Admission:
    """Admit the first workload to a pool, with the others as its companions."""
    names = {machine.name for machine in pool}
    fleet = Fleet(
        taints=inert_vocabulary(pool),
        machines=tuple(machine.to_machine() for machine in pool),
        workloads=tuple(
            workload if names.issuperset(workload.required.nodes) else _free_to_name_any_node(workload)
            for workload in workloads
        ),
    )
    return admit(fleet, workloads[0].name)


def select(
    pool: Sequence[MachineConfig], workloads: Sequence[Workload], description: str, pool_label: str
) -> list[MachineConfig]:
    """Return the machines that admit a workload.

    Args:
        pool: The machines to choose from, in order.
        workloads: The workload, then those that must share its machine.
        description: What it asks for, for the message.
        pool_label: What the pool is, for the message.

    Raises:
        PlacementError: Too few machines admit it.
    """
    admission = ask(pool, workloads)
    by_name = {machine.name: machine for machine in pool}
    if admission.admitted:
        return [by_name[name] for name in admission.machines]
    first, *companions = workloads
    wanted = first.declared_replicas
    problem = f"no machine matches {description}"
    if wanted != 1:
        counts = range(1, len(pool) + 1)
        found = bisect_left(
            counts, True, key=lambda n: not ask(pool, [first.replace(replicas=n), *companions]).admitted
        )
        problem = f"only {found} of {wanted} machines match {description}"
    raise PlacementError(f"{problem}; {pool_label}: {', '.join(by_name) or 'none'}", admission)
