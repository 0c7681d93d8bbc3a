"""Time `explain`, admission, and the conflict for faults planted in a fleet that has a plan.

Run as `python -m benchmarks.explaining FLEET`. It exits 1 if an answer is wrong or misses its allowance.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from timeit import timeit

from benchmarks.timing import FLEETPLAN, run_command
from fleetplan.fleet.documents.write import write_fleet
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.load import load
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.admission.admit import admit
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan_models.fleet import Fleet

ADMISSIONS = 200
ADMISSION_SECONDS = 0.002
MISSING_CPUS = 14


def _with(fleet: Fleet, *workloads: Mapping[str, object], **required: object) -> Fleet:
    anywhere = {"tolerates": list(resolve_fleet(fleet).taint_effects), **required}
    return fleet.replace(workloads=(*fleet.workloads, *({**each, "required": anywhere} for each in workloads)))


def zone_short_of_cpu(fleet: Fleet) -> Fleet:
    machines = resolve_fleet(fleet).machines
    zone = machines[-1].zone
    cpus = sum((machine.allocatable or {}).get("cpu", 0) for machine in machines if machine.zone == zone) // 1000

    def planted(replicas: int) -> Fleet:
        workload = {"name": "planted", "replicas": replicas, "requests": {"cpu": 1}, "max_per_machine": "any"}
        return _with(fleet, workload, zones=[zone] if zone else [])

    # Ask for most of the zone, and then give back all but a little of what that leaves it short.
    asked = cpus * 9 // 10
    shortage = find_shortage(compile_fleet(planted(asked)))
    return planted(asked - shortage.missing // 1000 + MISSING_CPUS if shortage else cpus + MISSING_CPUS)


def port_held_by_daemon(fleet: Fleet) -> Fleet:
    port = {"host_ports": ["tcp/61999"]}
    return _with(fleet, {"name": "planted-daemon", "replicas": "every", **port}, {"name": "planted", **port})


def three_apart_on_two_machines(fleet: Fleet) -> Fleet:
    """No count shows this one: it takes the solver."""
    names = ["planted", "planted-2", "planted-3"]
    workloads = [{"name": name, "separate_from": names[:at]} for at, name in enumerate(names)]
    return _with(fleet, *workloads, nodes=[machine.name for machine in resolve_fleet(fleet).machines[:2]])


def immovable_on_wrong_machine(fleet: Fleet) -> Fleet:
    first, second = (machine.name for machine in resolve_fleet(fleet).machines[:2])
    return _with(fleet, {"name": "planted", "movable": False, "running": [first]}, nodes=[second])


# Each with a rule that its conflict must name.
FAULTS: dict[Callable[[Fleet], Fleet], str] = {
    zone_short_of_cpu: "capacity",
    port_held_by_daemon: "host_ports",
    three_apart_on_two_machines: "separate_from",
    immovable_on_wrong_machine: "movable",
}


def admission_seconds(fleet: Fleet) -> list[float]:
    """Time the admission of new workloads that are like the fleet's own, in a process that has loaded it."""
    models = [each for each in fleet.workloads if each.declared_replicas != "every"]
    fresh = {"running": (), "running_devices": None, "outdated": ()}
    copies = [each.replace(name=f"new-{n}", **fresh) for n, each in enumerate(models[:: -(-len(models) // ADMISSIONS)])]
    loaded = fleet.replace(workloads=(*fleet.workloads, *copies))
    admit(loaded, copies[0].name)
    return [timeit(partial(admit, loaded, each.name), "gc.enable()", number=1) for each in copies]


def _row(label: str, seconds: float, base: float, holds: bool, note: str) -> bool:
    within = holds and seconds <= 3 * base + 10
    print(f"{label:<30}{seconds:7.2f} s {seconds / base:6.1f}x  {'ok  ' if within else 'MISS'}  {note}", flush=True)
    return within


def main(path: Path) -> bool:
    fleet = load(path)
    base = run_command(*FLEETPLAN, "validate", path).seconds
    _row("validate", base, base, True, f"the allowance is three times this plus 10 s: {3 * base + 10:.1f} s")
    explained = run_command(*FLEETPLAN, "explain", path, fleet.workloads[-1].name)
    results = [_row("explain", explained.seconds, base, explained.status == 0, explained.stdout.splitlines()[-1])]
    with TemporaryDirectory() as folder:
        for plant, rule in FAULTS.items():
            write_fleet(plant(fleet), faulty := Path(folder, "fleet.json"))
            run = run_command(*FLEETPLAN, "plan", faulty, "--json")
            answer = json.loads(run.stdout)
            conflict = answer.get("conflict", [])
            named = answer.get("status") == "infeasible" and any(cause["rule"] == rule for cause in conflict)
            note = f"{len(conflict)} causes, {'minimal' if answer.get('conflict_minimal') else 'not minimal'}; "
            note += f"remedies: {', '.join(remedy['kind'] for remedy in answer.get('remedies', [])) or 'none'}"
            results.append(_row(plant.__name__.replace("_", " "), run.seconds, base, named, note))
    median = statistics.median(admission_seconds(fleet))
    results.append(median < ADMISSION_SECONDS)
    print(f"{'one admission, median':<30}{median * 1000:7.2f} ms         {'ok' if results[-1] else 'MISS'}")
    return all(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleet", type=Path, help="a fleet that has a plan, with two machines or more")
    sys.exit(0 if main(parser.parse_args().fleet) else 1)
