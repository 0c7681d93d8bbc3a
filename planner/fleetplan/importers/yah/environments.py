"""Choose the environments to read, and keep their workloads apart by name."""

from collections.abc import Iterator, Mapping, Sequence

from fleetplan.importers.findings import Findings
from fleetplan.importers.yah.config import CloudConfig
from fleetplan.importers.yah.mirrors import canonical_env, is_production
from fleetplan.importers.yah.slots import Placed, edge_workloads, slot_workloads
from fleetplan.importers.yah.specs import WorkloadConfig
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean

# By service, the names of the mirrors that are read, production first.
Chosen = Mapping[str, Sequence[str]]


def choose_mirrors(config: CloudConfig, env: str | None, findings: Findings) -> Chosen:
    """Return each service's mirror for an environment. With none named, all of them share the machines."""
    if env is None:
        return {name: list(service.production_first()) for name, service in config.services.items()}
    declared = sorted({name for service in config.services.values() for name in service.mirrors})
    if canonical_env(env) not in map(canonical_env, declared):
        listed = ", ".join(declared) or "none"
        message = f"no service has a mirror for {env!r}; the environments are: {listed}{did_you_mean(env, declared)}"
        raise InputError(Diagnostic(file=str(config.workspace_root), field="env", message=message))
    chosen = {}
    for name, service in config.services.items():
        own = service.env_named(env)
        chosen[name] = [own] if own else []
        if others := [other for other in service.mirrors if other != own]:
            findings.note(service.service.at(), f"no room is kept for its other environments: {', '.join(others)}")
    return chosen


def declared_workloads(config: CloudConfig, chosen: Chosen, findings: Findings) -> dict[str, WorkloadConfig]:
    """Return the workloads to place, by name. One that another environment has named so already is `NAME@ENV`."""
    found: dict[str, WorkloadConfig] = {}
    for entry in config.workloads:
        if entry.service is not None and entry.env not in chosen[entry.service]:
            continue
        first = found.setdefault(entry.name, entry)
        if first is entry:
            continue
        if entry.service is None:
            findings.note(entry.spec.at("name"), f"gives way to the workload of that name in {first.spec.at().file}")
        elif entry.service == first.service and entry.env != first.env:
            found[f"{entry.name}@{entry.env}"] = entry
        else:
            findings.error(entry.spec.at("ident"), f"{entry.name!r} is already a workload in {first.spec.at().file}")
    return found


def mirror_workloads(config: CloudConfig, chosen: Chosen, taken: set[str], findings: Findings) -> Iterator[Placed]:
    """Yield each slot and edge. Where a service has several environments, all but production's are `NAME@ENV`."""
    providers = {provider.id: provider for provider in config.providers}
    for name, envs in chosen.items():
        service = config.services[name].service
        for env in envs:
            mirror = config.services[name].mirrors[env]
            is_main = env == envs[0] and (is_production(env) or len(envs) == 1)
            slots = slot_workloads(service, mirror, providers, taken, findings)
            for placed in (*slots, *edge_workloads(service, mirror, findings)):
                workload = placed.workload
                yield placed if is_main else placed._replace(workload=workload.replace(name=f"{workload.name}@{env}"))
