"""Fields of one workload that do not go together."""

from collections import Counter
from collections.abc import Iterator

from fleetplan.fleet.validate.survey import Survey
from fleetplan_models.errors import Diagnostic
from fleetplan_models.ports import parse_port
from fleetplan_models.workload import Range

_NOT_FOR_DAEMONS = (
    "running",
    "running_devices",
    "outdated",
    "unready",
    "replica_names",
    "spread",
    "prefer",
    "category",
    "colocate_with",
    "separate_from",
)


def said_both_ways(survey: Survey) -> Iterator[Diagnostic]:
    for key, workload in survey.workloads.items():
        required = workload.required
        if required.replicas is not None and workload.replicas is not None:
            yield survey.at("workloads", key, "required.replicas", "says the same thing as replicas; keep one")
        for alias, resource in (("memory_mb", "memory"), ("cpu_millis", "cpu")):
            for name in (resource, alias) if getattr(required, alias) is not None else ():
                if name in workload.requests:
                    message = f"says the same thing as requests.{name}; keep one"
                    yield survey.at("workloads", key, f"required.{alias}", message)


def appliances(survey: Survey) -> Iterator[Diagnostic]:
    for key, workload in survey.workloads.items():
        if workload.archetype != "appliance":
            continue
        count = workload.declared_replicas
        if count == "every" or (count.max if isinstance(count, Range) else count) > 1:
            field = "required.replicas" if workload.replicas is None else "replicas"
            yield survey.at("workloads", key, field, "an appliance has at most one replica")
        if workload.rollout.max_surge:
            yield survey.at(
                "workloads", key, "rollout.max_surge", "an appliance is never live twice, so it cannot surge"
            )
        if len(workload.running) > 1:
            yield survey.at("workloads", key, "running", "an appliance is never live twice; list one machine at most")


def daemons(survey: Survey) -> Iterator[Diagnostic]:
    for key, workload in survey.workloads.items():
        for field in _NOT_FOR_DAEMONS if workload.declared_replicas == "every" else ():
            if getattr(workload, field):
                message = f'a daemon (replicas = "every") comes and goes with its machines, and takes no {field}'
                yield survey.at("workloads", key, field, message)


def clashing_ports(survey: Survey) -> Iterator[Diagnostic]:
    for key, workload in survey.workloads.items():
        held: dict[tuple[str, int], dict[str | None, str]] = {}
        for text in workload.host_ports:
            protocol, number, address = parse_port(text)
            others = held.setdefault((protocol, number), {})
            rival = next(iter(others.values()), None) if address is None else others.get(address) or others.get(None)
            if rival:
                yield survey.at("workloads", key, "host_ports", f"{text!r} clashes with its own {rival!r}; keep one")
            others[address] = text


def among_running(survey: Survey) -> Iterator[Diagnostic]:
    """The lists that describe some of the running replicas, or each of them."""
    for key, workload in survey.workloads.items():
        described = workload.outdated or workload.unready or workload.replica_names
        if not described or survey.gaps.touch("workloads", "running", key=key):
            continue
        running = Counter(workload.running)
        for field, machines in (
            ("outdated", [old.machine for old in workload.outdated]),
            ("unready", workload.unready),
        ):
            for machine, count in Counter(machines).items():
                if count > running[machine]:
                    message = f"lists {count} on {machine!r}, where `running` has {running[machine]}"
                    yield survey.at("workloads", key, field, message)
        if len(workload.replica_names) not in (0, running.total()):
            message = f"has {len(workload.replica_names)} names, where `running` has {running.total()} replicas"
            yield survey.at("workloads", key, "replica_names", message)


def set_members(survey: Survey) -> Iterator[Diagnostic]:
    owners: dict[str, int] = {}
    for position, group in enumerate(survey.fleet.sets):
        for name in group.workloads:
            workload = survey.workloads.get(name)
            if workload is not None and workload.declared_replicas == "every":
                yield survey.at("sets", str(position), "workloads", f"{name!r} is a daemon, which is in no set")
            elif owners.setdefault(name, position) != position:
                other = survey.fleet.sets[owners[name]].name
                yield survey.at("sets", str(position), "workloads", f"{name!r} is already in the set {other!r}")
