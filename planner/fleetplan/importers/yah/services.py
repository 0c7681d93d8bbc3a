"""Services, each with its mirrors."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.documents import Document, Table, entries, read_document, toml_files
from fleetplan.importers.yah.mirrors import MirrorConfig, canonical_env
from fleetplan.importers.yah.sources import Infra
from fleetplan_models.base import Name
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Origin


class Component(Table):
    """A part of a service, which may bring a workload."""

    id: Name
    workload: dict[str, Any] | None = None


class ServiceConfig(Document):
    """A service's `service.toml`."""

    name: Name
    components: tuple[Component, ...] = ()
    address: Any = None

    @property
    def newer_format(self) -> bool:
        return self.address is not None or any(component.workload is not None for component in self.components)


@dataclass(frozen=True)
class ServiceWithMirrors:
    """A service, and its mirrors by environment."""

    service: ServiceConfig
    mirrors: Mapping[str, MirrorConfig]

    def production_first(self) -> dict[str, MirrorConfig]:
        """Return the mirrors, with `prod` and then `cloud` ahead of the others."""
        order = sorted(self.mirrors, key=lambda env: (env != "prod", env != "cloud"))
        return {env: self.mirrors[env] for env in order}

    def env_named(self, env: str) -> str | None:
        """Return this service's name for an environment, which may be another spelling of it."""
        if env in self.mirrors:
            return env
        return next((name for name in self.mirrors if canonical_env(name) == canonical_env(env)), None)


def _read_mirrors(folder: Path, service: ServiceConfig | None, findings: Findings) -> dict[str, MirrorConfig]:
    mirrors: dict[str, MirrorConfig] = {}
    for path in toml_files(folder):
        env = path.stem if path.stem == "prod" and service and service.newer_format else canonical_env(path.stem)
        if env in mirrors:
            findings.note(mirrors[env].at(), f"gives way to {path.name}: both are the environment {env!r}")
        with findings.collecting():
            mirrors[env] = read_document(MirrorConfig, path)
    return mirrors


def read_services(folder: Path, findings: Findings) -> dict[str, ServiceWithMirrors]:
    services: dict[str, ServiceWithMirrors] = {}
    for home in entries(folder):
        if home / "service.toml" not in entries(home):
            if toml_files(home / "mirrors"):
                findings.lose(Origin(str(home), "mirrors"), "there is no service.toml beside them, so they are skipped")
            continue
        service = None
        with findings.collecting():
            service = read_document(ServiceConfig, home / "service.toml")
        mirrors = _read_mirrors(home / "mirrors", service, findings)
        if service and service.name in services:
            other = services[service.name].service.at().file
            findings.error(service.at("name"), f"the service {service.name!r} is already declared in {other}")
        elif service:
            services[service.name] = ServiceWithMirrors(service, mirrors)
    return dict(sorted(services.items()))


def check_uses(services: Mapping[str, ServiceWithMirrors], available: Infra, findings: Findings) -> None:
    """Every `use`, in every environment, must name one of the workspace's own providers."""
    own = available.providers.keys() - available.provider_origins.keys()
    for service in services.values():
        for mirror in service.mirrors.values():
            uses = {f"providers.{key}": slot.use for key, slot in mirror.providers.items()}
            uses |= {f"ingress[{index}]": edge.use for index, edge in enumerate(mirror.ingress)}
            for field, use in uses.items():
                if use is None or use in own:
                    continue
                if lender := available.provider_origins.get(use):
                    message = (
                        f"{use!r} is only borrowed from {lender.owner!r}; declare it in infra/providers/ to use it"
                    )
                else:
                    message = f"no provider in infra/providers/ has the id {use!r}{did_you_mean(use, own)}"
                findings.error(mirror.at(f"{field}.use"), message)
