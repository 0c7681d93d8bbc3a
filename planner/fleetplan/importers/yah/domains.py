"""Domain manifests. They place nothing, but their references are checked."""

from collections.abc import Mapping
from pathlib import Path

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import Document, Table, read_documents, toml_files
from fleetplan.importers.yah.services import ServiceWithMirrors
from fleetplan_models.base import Name
from fleetplan_models.errors import did_you_mean


class Route(Table):
    """A path of a domain, which may lead to a service's component."""

    component: Name | None = None


class DomainConfig(Document):
    """A domain and its routes."""

    name: Name
    domain: Name
    routes: tuple[Route, ...] = ()


def read_domains(folder: Path, findings: Findings) -> dict[str, DomainConfig]:
    domains = {}
    for domain in read_documents(DomainConfig, toml_files(folder), findings):
        stem = Path(str(domain.at().file)).stem
        if domain.name != stem:
            findings.error(domain.at("name"), f"is {domain.name!r}, but must equal the file's name, {stem!r}")
        domains[stem] = domain
    return domains


def check_routes(
    domains: Mapping[str, DomainConfig], services: Mapping[str, ServiceWithMirrors], findings: Findings
) -> None:
    components = {f"{name}/{part.id}" for name, entry in services.items() for part in entry.service.components}
    for domain in domains.values():
        for index, route in enumerate(domain.routes):
            if route.component is not None and route.component not in components:
                findings.error(
                    domain.at(f"routes[{index}].component"),
                    f"no service has the component {route.component!r}{did_you_mean(route.component, components)}",
                )
