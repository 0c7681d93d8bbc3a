"""`python -m benchmarks.scale`: how time and memory grow with the size of a fleet."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.arguments import count, exit_status, seconds
from benchmarks.fleets.copies import copies
from benchmarks.generate import generate
from benchmarks.table import markdown
from benchmarks.timing import FLEETPLAN, run_command
from fleetplan.fleet.documents.write import write_fleet
from fleetplan.operations.load import load
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


class Step(NamedTuple):
    """The time and memory of one command at one size of fleet."""

    seconds: float
    peak_mib: float | None = None
    note: str = ""
    succeeded: bool = True


def _describe(plan: Plan) -> str:
    if not plan.succeeded:
        return plan.status
    goal, value = next(iter(plan.goals.items()))
    bound = plan.bounds.get(goal)
    gap = f", {abs(value / bound - 1):.1%} from its bound" if bound else ""
    replicas = sum(map(len, plan.placement.values()))
    return f"{plan.status}, {replicas:,} replicas, {len(plan.waves or ())} waves, {goal} {value:,.10g}{gap}"


def measure(fleet: Path, limit: float) -> Iterator[tuple[str, Step]]:
    """Time whole commands on a fleet file. The plan is left beside it."""
    loaded = run_command(*FLEETPLAN, "validate", fleet, "--json")
    yield "load", Step(loaded.seconds, loaded.peak_mib, loaded.stdout[:200] if loaded.status else "", not loaded.status)
    planned = run_command(*FLEETPLAN, "plan", fleet, "--time-limit", limit, "--json", timeout=2 * limit + 60)
    if planned.status not in (0, 1, 3) or not planned.stdout:
        yield "whole plan", Step(planned.seconds, planned.peak_mib, planned.complaint, succeeded=False)
        return
    plan, saved = Plan.model_validate_json(planned.stdout), fleet.with_suffix(".plan.json")
    if found := [step.seconds for step in plan.progress if step.value is not None]:
        yield "first plan", Step(found[0])
    if plan.succeeded:
        saved.write_text(planned.stdout, encoding="utf-8")
        checked = run_command(*FLEETPLAN, "verify", fleet, saved, "--json")
        verdict = checked.stdout[:200] or checked.complaint if checked.status else "valid"
        yield "verify", Step(checked.seconds, checked.peak_mib, verdict, not checked.status)
    yield "whole plan", Step(planned.seconds, planned.peak_mib, _describe(plan), plan.succeeded)


def _ratio(value: float | None, base: float | None) -> str:
    return f"{value / base:.1f}x" if value and base else ""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="python -m benchmarks.scale", description="Time several sizes of one fleet.")
    parser.add_argument("fleet", nargs="?", type=Path, help="default: a generated one of 2,000 running machines")
    parser.add_argument("--times", nargs="+", type=count, default=[1, 3, 10], help="the sizes; default: 1 3 10")
    parser.add_argument("--seconds", type=seconds, default=30, help="the time limit per copy; default: %(default)s")
    options = parser.parse_args(arguments)
    fleet = load(options.fleet, state=False) if options.fleet else Fleet.model_validate(generate("services", 2000))
    first: dict[str, Step] = {}
    rows, succeeded = [], True
    with TemporaryDirectory() as folder:
        for times in options.times:
            write_fleet(copies(fleet, times), path := Path(folder, f"x{times}.json"))
            for name, step in measure(path, options.seconds * times):
                base, peak = first.setdefault(name, step), f"{step.peak_mib:,.0f}" if step.peak_mib else ""
                growth = _ratio(step.seconds, base.seconds), peak, _ratio(step.peak_mib, base.peak_mib)
                rows.append((f"{times}x", name, f"{step.seconds:.1f}", *growth, step.note))
                print(*rows[-1], file=sys.stderr, flush=True)
                succeeded &= step.succeeded
    print(markdown(("Size", "Step", "Seconds", "Ratio", "Peak MiB", "Ratio", "Note"), rows))
    return int(not succeeded)


if __name__ == "__main__":
    sys.exit(exit_status(main))
