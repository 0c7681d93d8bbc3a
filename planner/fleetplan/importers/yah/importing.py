"""From a yah workspace to a fleet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.importers.findings import Findings, inside
from fleetplan.importers.yah.assignments import legacy_workloads
from fleetplan.importers.yah.config import CloudConfig
from fleetplan.importers.yah.floating import cluster_of, floats
from fleetplan.importers.yah.groups import link
from fleetplan.importers.yah.mirrors import canonical_env
from fleetplan.importers.yah.namespaces import report_siblings
from fleetplan.importers.yah.roots import MAIN_ROOT, is_config_root
from fleetplan.importers.yah.slots import Placed, edge_workloads, slot_workloads
from fleetplan.importers.yah.specs import NODE, WorkloadConfig
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported
from fleetplan_models.policy import Service
from fleetplan_models.selectors import Expression
from fleetplan_models.workload import Preference

_ALWAYS_ON = Preference(match=(Expression(key="availability", operator="NotIn", values=("ephemeral",)),))


def _load(path: Path, findings: Findings) -> CloudConfig:
    if is_config_root(path) and not (path / MAIN_ROOT).is_dir():
        home = path.resolve() if path.name in ("", "..") else path
        if home.name != MAIN_ROOT:
            return CloudConfig.load_from_config_dir(home)
        path = home.parent
    config = CloudConfig.load(path)
    report_siblings(path, findings)
    return config


def _choose_env(config: CloudConfig, env: str | None) -> str:
    """Return the environment to read: `env`, else the only one, else production."""
    declared = sorted({name for service in config.services.values() for name in service.mirrors})
    distinct = {canonical_env(name) for name in declared}
    listed = ", ".join(declared) or "none"
    if env is not None:
        if canonical_env(env) in distinct:
            return env
        message = f"no service has a mirror for {env!r}; the environments are: {listed}{did_you_mean(env, declared)}"
    elif not declared or canonical_env("prod") in distinct:
        return "prod"
    elif len(distinct) == 1:
        return declared[0]
    else:
        message = f"there are several environments ({listed}) and none is production; choose one with --env"
    raise InputError(Diagnostic(file=str(config.workspace_root), field="env", message=message))


def _choose_mirrors(config: CloudConfig, env: str | None, findings: Findings) -> dict[str, str]:
    """Return, by service, the name of the mirror to read."""
    wanted = _choose_env(config, env)
    chosen = {}
    for name, service in config.services.items():
        if own := service.env_named(wanted):
            chosen[name] = own
        if others := [other for other in service.mirrors if other != own]:
            read = f"its mirror {own!r} is read" if own else "it has no mirror in this environment"
            findings.note(service.service.at(), f"{read}; --env chooses another: {', '.join(others)}")
    return chosen


def _declared(config: CloudConfig, envs: dict[str, str], findings: Findings) -> list[WorkloadConfig]:
    found: dict[str, WorkloadConfig] = {}
    for entry in config.workloads:
        if entry.service is not None and envs.get(entry.service) != entry.env:
            continue
        first = found.setdefault(entry.name, entry)
        if first is not entry and entry.service is None:
            findings.note(entry.spec.at("name"), f"gives way to the workload of that name in {first.spec.at().file}")
        elif first is not entry:
            findings.error(entry.spec.at("ident"), f"{entry.name!r} is already a workload in {first.spec.at().file}")
    return list(found.values())


def _spec_workloads(config: CloudConfig, declared: Sequence[WorkloadConfig], findings: Findings) -> Iterator[Placed]:
    ephemeral = [machine for machine in config.machines if machine.ephemeral] if declared else []
    for machine in ephemeral:
        findings.note(machine.at("availability"), "`plan` prefers always-on machines; `admit` keeps declaration order")
    for member in link(declared, findings):
        workload = member.to_workload()
        if ephemeral:
            workload = workload.replace(prefer=(_ALWAYS_ON,))
        if floats(member):
            where = inside(member.origin, "annotations.yah.float")
            if names := tuple(machine.name for machine in cluster_of(member, config.machines)):
                within = Expression(key="machine", values=names)
                workload = workload.replace(required=workload.required.replace(match=(within,)))
                findings.note(where, f"{member.name!r} is confined to {', '.join(names)}")
            else:
                findings.lose(where, "no machine takes part in a sovereign group, so it is confined to none")
        yield Placed(workload, member.origin, inside(member.origin, f"annotations.{NODE}"))


def _check_pins(config: CloudConfig, placed: Sequence[Placed], findings: Findings) -> None:
    names = {machine.name for machine in config.machines}
    for workload, _, pin in placed:
        for node in workload.required.nodes:
            if node not in names:
                findings.error(pin, f"no machine is named {node!r}{did_you_mean(node, names)}")


def import_yah(root: str | Path, *, env: str | None = None) -> Imported:
    """Read a yah workspace into a fleet.

    Args:
        root: The parent of `.yah/`, or one sibling config root.
        env: The environment whose mirrors are read; by default the only one, or else production.

    Raises:
        InputError: With every mistake in the workspace.
    """
    findings = Findings()
    config = _load(Path(root), findings)
    findings.not_carried += config.not_carried
    findings.notes += config.notes
    envs = _choose_mirrors(config, env, findings)
    placed = list(_spec_workloads(config, _declared(config, envs, findings), findings))
    taken = {entry.workload.name for entry in placed}
    providers = {provider.id: provider for provider in config.providers}
    for name, own in envs.items():
        service, mirror = config.services[name].service, config.services[name].mirrors[own]
        placed += slot_workloads(service, mirror, providers, taken, findings)
        placed += edge_workloads(service, mirror, findings)
    placed += legacy_workloads(config, {entry.workload.name for entry in placed}, findings)
    _check_pins(config, placed, findings)
    findings.raise_errors()

    fleet = Fleet(
        services={entry.workload.service: Service() for entry in placed if entry.workload.service},
        machines=tuple(machine.to_machine() for machine in config.machines),
        workloads=tuple(entry.workload for entry in placed),
    ).with_origins(
        {("", ""): Origin(str(root), "")}
        | {("machines", machine.name): _named(machine.at(), machine.name) for machine in config.machines}
        | {("workloads", entry.workload.name): _named(entry.origin, entry.workload.name) for entry in placed}
    )
    resolve_fleet(fleet)
    return findings.imported(fleet)


def _named(origin: Origin, name: str) -> Origin:
    """An object that is a whole file has no field path, so its name stands for one."""
    return Origin(origin.file, origin.field or name)
