"""`host_ports`: no two replicas on a machine bind the same socket."""

from collections import defaultdict
from collections.abc import Iterator

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Limit, Source
from fleetplan_models.ports import Port, parse_port


def compile_ports(fleet: ResolvedFleet) -> Iterator[Limit]:
    """Yield a limit of one to a machine for each socket."""
    binders: dict[tuple[str, int], dict[str | None, set[int]]] = defaultdict(lambda: defaultdict(set))
    for index, workload in enumerate(fleet.workloads):
        for port in map(parse_port, workload.spec.host_ports):
            binders[port.protocol, port.number][port.address].add(index)
    for (protocol, number), by_address in binders.items():
        # Whoever names no address binds them all, and so joins every address's limit.
        everywhere = by_address.pop(None, set())
        for address, members in (by_address or {None: set()}).items():
            joined = tuple(sorted(members | everywhere))
            socket = f"{protocol}/{address}:{number}" if address else f"{protocol}/{number}"
            source = Source.of("host_ports", fleet.workloads[joined[0]])
            limit = Limit.on_replicas(source, joined, "machine", 1, f"binding {socket}")
            yield limit._replace(port=Port(protocol, number, address))
