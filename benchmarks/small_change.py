"""`python -m benchmarks.small_change`: planning one more workload, against merely validating the fleet."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

from benchmarks.arguments import count, exit_status
from benchmarks.generate import generate
from benchmarks.table import markdown
from benchmarks.timing import FLEETPLAN, run_command
from fleetplan.fleet.documents.write import write_fleet
from fleetplan.operations.load import load
from fleetplan.solve.admission.admit import admit
from fleetplan.verifier import verify
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

ADDED = "added-by-benchmark"
_ADMISSIONS = 101


def with_one_more(fleet: Fleet) -> Fleet:
    """Add a twin of the running workload whose replica count is the median among those with several."""
    running = sorted((each for each in fleet.workloads if each.running), key=lambda each: len(each.running))
    if not running:
        raise InputError("nothing is running in this fleet, so no change to it is small")
    several = [each for each in running if len(each.running) > 1] or running
    twin = several[len(several) // 2].replace(name=ADDED, running=(), running_devices=None, outdated=())
    return fleet.replace(workloads=(*fleet.workloads, twin))


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 unless every plan is valid and has its moves proved."""
    parser = ArgumentParser(prog="python -m benchmarks.small_change", description="Time the plan of one new workload.")
    parser.add_argument("fleet", nargs="?", type=Path, help="default: a generated one of 2,000 running machines")
    parser.add_argument("--repeats", type=count, default=3, help="medians are over this many runs; default: 3")
    options = parser.parse_args(arguments)
    before = load(options.fleet, state=False) if options.fleet else Fleet.model_validate(generate("services", 2000))
    fleet, validations, plans = with_one_more(before), [], []
    with TemporaryDirectory() as folder:
        write_fleet(fleet, path := Path(folder, "fleet.json"))
        for _ in range(options.repeats):
            validations.append(run_command(*FLEETPLAN, "validate", path, "--json"))
            plans.append(run_command(*FLEETPLAN, "plan", path, "--goals", "moves", "--json"))
    if failure := next((run for run in (*validations, *plans) if run.status), None):
        print(f"no plan was made: {failure.complaint}", file=sys.stderr)
        return 1
    found = [Plan.model_validate_json(run.stdout) for run in plans]
    ranked = fleet.with_policy(goals=("moves",))
    proved = all(plan.bounds.get("moves") == plan.goals["moves"] and not verify(ranked, plan) for plan in found)
    validating, planning = (median(run.seconds for run in runs) for runs in (validations, plans))
    admitting = median(repeat(lambda: admit(fleet, ADDED), "gc.enable()", repeat=_ADMISSIONS, number=1))
    rows = [
        ("validate", f"{validating:.2f} s"),
        ("plan --goals moves", f"{planning:.2f} s, {planning / validating:.1f} times validate"),
        ("twice validate, plus 1 s", f"{2 * validating + 1:.2f} s"),
        ("moves", f"{found[0].goals['moves']}, {'proved and verified' if proved else 'NOT proved, or not valid'}"),
        ("one admission, in a loaded process", f"{1000 * admitting:.2f} ms"),
    ]
    print(markdown(("Step", "Median"), rows))
    return int(not proved)


if __name__ == "__main__":
    sys.exit(exit_status(main))
