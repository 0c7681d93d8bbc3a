"""From a yah workspace to a fleet."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.importers.findings import Findings, inside
from fleetplan.importers.yah.assignments import legacy_workloads
from fleetplan.importers.yah.config import CloudConfig
from fleetplan.importers.yah.environments import choose_mirrors, declared_workloads, mirror_workloads
from fleetplan.importers.yah.floating import cluster_of
from fleetplan.importers.yah.groups import link
from fleetplan.importers.yah.infra import inert_vocabulary
from fleetplan.importers.yah.namespaces import report_siblings
from fleetplan.importers.yah.refusals import offered_roles, refusals
from fleetplan.importers.yah.roots import MAIN_ROOT, is_config_root
from fleetplan.importers.yah.slots import Placed
from fleetplan.importers.yah.specs import NODE, WorkloadConfig
from fleetplan_models.errors import did_you_mean
from fleetplan_models.fleet import Fleet, Origin
from fleetplan_models.imported import Imported
from fleetplan_models.policy import BUILT_IN_TAINTS, Service
from fleetplan_models.selectors import Expression


def _load(path: Path, findings: Findings) -> CloudConfig:
    if is_config_root(path) and not (path / MAIN_ROOT).is_dir():
        home = path.resolve() if path.name in ("", "..") else path
        if home.name != MAIN_ROOT:
            return CloudConfig.load_from_config_dir(home)
        path = home.parent
    config = CloudConfig.load(path)
    report_siblings(path, findings)
    return config


def _spec_workloads(
    config: CloudConfig, declared: Mapping[str, WorkloadConfig], findings: Findings
) -> Iterator[Placed]:
    roles = offered_roles(config.machines)
    for member in link(declared, config.machines, findings):
        for where, reason in refusals(member, roles):
            findings.error(where, reason)
        workload = member.to_workload()
        if member.spec.floats:
            where = inside(member.origin, "annotations.yah.float")
            if names := tuple(machine.name for machine in cluster_of(member, config.machines)):
                within = Expression(key="machine", values=names)
                workload = workload.replace(required=workload.required.replace(match=(within,)))
                findings.note(where, f"{member.name!r} is confined to {', '.join(names)}")
            else:
                findings.error(where, "runs only on a member of a sovereign group, and no machine takes part in one")
        yield Placed(workload, member.origin, inside(member.origin, f"annotations.{NODE}"))


def _report_inert_taints(config: CloudConfig, lint: bool, findings: Findings) -> None:
    """A borrowed machine's taints are for its own workspace to mend."""
    report_own = findings.error if lint else findings.lose
    for machine in config.machines:
        report = findings.note if machine.name in config.machine_origins else report_own
        for taint in machine.inert_taints:
            report(
                machine.at("taints"),
                f"{taint!r} is inert: it neither repels nor attracts. "
                f"The taints are {', '.join(BUILT_IN_TAINTS)}{did_you_mean(taint, BUILT_IN_TAINTS)}",
            )


def _check_pins(config: CloudConfig, placed: Sequence[Placed], findings: Findings) -> None:
    names = {machine.name for machine in config.machines}
    for workload, _, pin in placed:
        for node in workload.required.nodes:
            if node not in names:
                findings.error(pin, f"no machine is named {node!r}{did_you_mean(node, names)}")


def import_yah(root: str | Path, *, env: str | None = None, lint: bool = False) -> Imported:
    """Read a yah workspace into a fleet.

    Args:
        root: The parent of `.yah/`, or one sibling config root.
        env: The environment whose mirrors are read; by default all of them, which share the machines.
        lint: Whether an inert taint on one of its own machines is an error, as it is for `validate`.

    Raises:
        InputError: With every mistake in the workspace.
    """
    findings = Findings()
    config = _load(Path(root), findings)
    findings.not_carried += config.not_carried
    findings.notes += config.notes
    _report_inert_taints(config, lint, findings)
    chosen = choose_mirrors(config, env, findings)
    placed = list(_spec_workloads(config, declared_workloads(config, chosen, findings), findings))
    placed += mirror_workloads(config, chosen, {entry.workload.name for entry in placed}, findings)
    placed += legacy_workloads(config, {entry.workload.name for entry in placed}, findings)
    _check_pins(config, placed, findings)
    findings.raise_errors()

    fleet = Fleet(
        taints=inert_vocabulary(config.machines),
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
