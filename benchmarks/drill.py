"""`python -m benchmarks.drill`: a drill of every machine, against merely validating the fleet."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.arguments import count, exit_status, seconds
from benchmarks.generate import generate
from benchmarks.table import markdown
from benchmarks.timing import FLEETPLAN, run_command
from fleetplan.fleet.documents.write import write_fleet
from fleetplan_models.drill import Drill
from fleetplan_models.fleet import Fleet


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 unless every loss was tried within the limit."""
    parser = ArgumentParser(prog="python -m benchmarks.drill", description="Time a drill of every single loss.")
    parser.add_argument("fleet", nargs="?", type=Path, help="default: a generated one")
    parser.add_argument("--machines", type=count, default=2000, help="of the generated fleet; default: 2000")
    parser.add_argument("--lose", default="machine", help="default: machine")
    parser.add_argument("--time-limit", type=seconds, default=60, help="default: 60")
    options = parser.parse_args(arguments)
    with TemporaryDirectory() as folder:
        path = options.fleet or Path(folder, "fleet.json")
        if options.fleet is None:
            write_fleet(Fleet.model_validate(generate("services", options.machines)), path)
        validating = run_command(*FLEETPLAN, "validate", path, "--json")
        run = run_command(
            *FLEETPLAN, "drill", path, "--lose", options.lose, "--time-limit", options.time_limit, "--json"
        )
    if run.status not in (0, 1, 3):
        print(f"no drill was made: {run.complaint}", file=sys.stderr)
        return 1
    drill = Drill.model_validate_json(run.stdout)
    rows = [
        ("validate", f"{validating.seconds:.2f} s"),
        (f"drill --lose {options.lose}", f"{run.seconds:.2f} s, {run.seconds / validating.seconds:.1f} times validate"),
        ("peak memory", f"{run.peak_mib:.0f} MiB"),
        ("losses", f"{len(drill.losses):,} tried, {drill.solved:,} distinct, {len(drill.untried):,} untried"),
        ("survived", f"{sum(loss.survived for loss in drill.losses):,}"),
        ("replacements", f"{sum(len(effect.machines) for loss in drill.losses for effect in loss.effects):,}"),
    ]
    print(markdown(("Step", "Result"), rows))
    return int(bool(drill.untried) or run.seconds > options.time_limit)


if __name__ == "__main__":
    sys.exit(exit_status(main))
