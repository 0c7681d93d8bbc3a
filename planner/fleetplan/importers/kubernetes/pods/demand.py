"""What a pod takes from its node: resources and host ports."""

import math
from collections import Counter
from collections.abc import Mapping

from fleetplan.importers.kubernetes.nodes.machines import Machines
from fleetplan.importers.kubernetes.quantities import HUGE_PAGES, NATIVE_NAMES, spelled, whole_units
from fleetplan.importers.kubernetes.report import Site
from fleetplan.importers.kubernetes.schema.pods import Container, PodSpec, PodStatus
from fleetplan_models.ports import parse_port
from fleetplan_models.quantities import Quantity


def asked_by(container: Container) -> dict[str, int]:
    """A limit stands in for an absent request."""
    return container.resources.limits | container.resources.requests


def granted_to(status: PodStatus) -> dict[str, dict[str, int]]:
    """Return what each container holds now, which during a resize can be more than it asks for."""
    statuses = (*status.container_statuses, *status.init_container_statuses)
    return {each.name: each.resources.requests for each in statuses if each.resources.requests}


def effective_requests(spec: PodSpec, granted: Mapping[str, Mapping[str, int]]) -> dict[str, int]:
    """Return the most that the pod needs at any moment of its life, in thousandths."""

    def held(container: Container) -> Counter[str]:
        return Counter(asked_by(container)) | Counter(granted.get(container.name))

    lasting: Counter[str] = Counter()
    peak: Counter[str] = Counter()
    for container in spec.init_containers:
        if container.restartable:
            lasting += held(container)
        else:
            # It runs beside the sidecars that are listed before it.
            peak |= lasting + Counter(asked_by(container))
    for container in spec.containers:
        lasting += held(container)
    total = dict(lasting | peak)

    named = {name for container in (*spec.init_containers, *spec.containers) for name in asked_by(container)}
    for name, limit in spec.resources.limits.items():
        if name not in named or name.startswith(HUGE_PAGES):
            total[name] = limit
    return dict(Counter(total | spec.resources.requests) + Counter(spec.overhead))


def native_requests(requests: Mapping[str, int], machines: Machines, site: Site) -> dict[str, Quantity]:
    """Return a pod's requests as a fleet file spells them.

    Args:
        requests: Thousandths, by Kubernetes' name for the resource.
        machines: What the pod can run on, which decides the resources that are known.
        site: Where to report a request that is left out.
    """
    table: dict[str, Quantity] = {}
    for name in sorted(requests, key=lambda name: (name not in ("cpu", "memory"), name)):
        native = "gpu" if name in machines.gpus else NATIVE_NAMES.get(name, name)
        always_known = native in ("cpu", "memory", "gpu") or (native == "disk" and not machines.all)
        # A node that lacks a resource has none of it. A catalog is merely silent about it.
        if always_known or machines.nodes or native in machines.resources:
            table[native] = spelled(name, whole_units(name, requests[name], math.ceil))
        else:
            site.lose("containers", f"the request for {name} is left out, since no Node or catalog gives that resource")
    if "pods" in machines.resources:
        table["pods"] = 1
    return table


def _address_prefix(address: str) -> str:
    if ":" in address:
        return f"[{address}]:"
    return f"{address}:" if address else ""


def host_ports(spec: PodSpec) -> list[str]:
    """Return the ports that a pod binds, leaving out an address where it also binds the port on all."""
    ports = []
    for container in (*(each for each in spec.init_containers if each.restartable), *spec.containers):
        for port in container.ports:
            if number := port.host_port or (port.container_port if spec.host_network else 0):
                ports.append(f"{port.protocol.lower()}/{_address_prefix(port.host_ip)}{number}")
    parsed = {parse_port(port): port for port in ports}
    return [text for port, text in parsed.items() if not port.address or port._replace(address=None) not in parsed]
