"""Turn legacy services into workloads, on the machines that the topology assigns to their mirrors."""

from collections import defaultdict
from collections.abc import Container, Iterator

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.config import CloudConfig
from fleetplan.importers.yah.required import RequiredSpec
from fleetplan.importers.yah.slots import Placed


def _assigned_machines(config: CloudConfig, services: Container[str], findings: Findings) -> dict[str, list[str]]:
    """Return the machines that the topology gives each of these services, through its mirrors."""
    mirrors = {name: mirror for mirror in config.legacy_mirrors for name in (mirror.camp, mirror.id)}
    assigned: dict[str, list[str]] = defaultdict(list)
    for index, assignment in enumerate(config.topology.assignments):
        where, mirror = config.topology.at(f"assignments[{index}]"), mirrors.get(assignment.mirror)
        if mirror is None:
            findings.lose(where, f"there is no legacy mirror {assignment.mirror!r}")
            continue
        for name in mirror.workloads:
            if name in services:
                assigned[name].append(assignment.machine)
            else:
                findings.lose(where, f"{name!r} is not held to {assignment.machine!r}: only legacy services are")
    return assigned


def legacy_workloads(config: CloudConfig, taken: Container[str], findings: Findings) -> Iterator[Placed]:
    """Yield a server for each legacy service that the topology puts on a machine.

    Args:
        config: The workspace.
        taken: The names of newer workloads, to which a legacy service gives way.
        findings: Where to report what is left out.
    """
    services = {service.name for service in config.legacy_services if service.name not in taken}
    assigned = _assigned_machines(config, services, findings)
    for mirror in config.legacy_mirrors:
        if mirror.regions:
            findings.lose(mirror.at("regions"), "do not confine its workloads; only the topology's assignments do")
    for service in config.legacy_services:
        if service.name in taken:
            findings.note(service.at("name"), f"gives way to the newer workload {service.name!r}")
        elif pins := tuple(dict.fromkeys(assigned[service.name])):
            ports = list(dict.fromkeys(f"tcp/{port.host}" for port in service.ports if port.host))
            required = RequiredSpec(nodes=pins, replicas=len(pins))
            workload = required.to_workload(service.name, archetype="server", host_ports=ports or None)
            yield Placed(workload, service.at(), config.topology.at("assignments"))
        else:
            findings.lose(service.at("name"), f"the topology puts {service.name!r} on no machine, so it is left out")
