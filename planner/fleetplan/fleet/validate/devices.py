"""GPU devices that a fleet says are in use exist."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fleetplan.fleet.validate.survey import Survey
from fleetplan_models.errors import Diagnostic
from fleetplan_models.machine import Hardware
from fleetplan_models.quantities import WHOLE_GPU, amounts
from fleetplan_models.workload import Workload


def _devices_taken(demand: Mapping[str, Any]) -> int:
    return -(-amounts(demand).get("gpu", 0) // WHOLE_GPU)


def _devices_owned(survey: Survey, entry: Hardware) -> int:
    gpus = survey.described(entry, "gpus")
    return int(gpus.count) if gpus else 0


def committed_devices(survey: Survey) -> Iterator[Diagnostic]:
    for section, key, entry in survey.hardware:
        committed = survey.described(entry, "committed")
        if "gpu" in committed and not survey.in_doubt(section, key, "gpus"):
            owned = _devices_owned(survey, entry)
            if _devices_taken(committed) > owned:
                yield survey.at(section, key, "committed.gpu", f"is {committed['gpu']}, but gpus.count is {owned}")


def _fault(survey: Survey, machine: str, devices: Sequence[int], wanted: int) -> str | None:
    if len(set(devices)) < len(devices):
        return f"names a device twice in {list(devices)}"
    if len(devices) != wanted:
        return f"lists {len(devices)} devices on {machine!r}, but the replica's gpu request takes {wanted}"
    key = survey.declared_by.get(machine)
    if devices and key is not None and not survey.in_doubt("machines", key, "gpus"):
        owned = _devices_owned(survey, survey.machines[key])
        if max(devices) >= owned:
            return f"{machine!r} has no device {max(devices)}: its gpus.count is {owned}, and devices count from 0"
    return None


def _faults(survey: Survey, workload: Workload) -> Iterator[tuple[str, str | None]]:
    wanted = _devices_taken(workload.requests)
    # An outdated replica holds the devices of its own, older request.
    older: Counter[tuple[str, int]] = Counter()
    for position, old in enumerate(workload.outdated):
        taken = _devices_taken(old.requests) if "requests" in old.model_fields_set else wanted
        older[old.machine, taken] += 1
        if old.devices:
            yield f"outdated[{position}].devices", _fault(survey, old.machine, old.devices, taken)
    if workload.running_devices is None:
        return
    if len(workload.running_devices) != len(workload.running):
        counts = f"has {len(workload.running_devices)} entries and `running` has {len(workload.running)}"
        yield "running_devices", f"{counts}; give one list of devices for each running replica"
        return
    for position, (machine, devices) in enumerate(zip(workload.running, workload.running_devices, strict=True)):
        is_older = older[machine, len(devices)] > 0
        older[machine, len(devices)] -= is_older
        yield f"running_devices[{position}]", _fault(survey, machine, devices, len(devices) if is_older else wanted)


def running_devices(survey: Survey) -> Iterator[Diagnostic]:
    for key, workload in survey.workloads.items():
        if (workload.running_devices is None and not workload.outdated) or workload.declared_replicas == "every":
            continue
        if not survey.gaps.touch(
            "workloads", "running", "running_devices", "requests", "requests.gpu", "outdated", key=key
        ):
            yield from (
                survey.at("workloads", key, field, fault) for field, fault in _faults(survey, workload) if fault
            )
