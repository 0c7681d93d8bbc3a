"""`python -m benchmarks.sweep`: one sweep on one process, and on several.

Each scenario gets the same counted work on one thread. Under a wall-clock limit, a slower process would just do less.
"""

import json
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
from fleetplan_models.comparison import Comparison
from fleetplan_models.fleet import Fleet

WANTED_SPEEDUP = 1.6


def study(fleet: Path, scenarios: int) -> dict[str, object]:
    """Return a scenario file in which the requests shrink by another 1% each time."""
    factors = [round(0.99**step, 6) for step in range(1, scenarios + 1)]
    edits = [{"scale_requests": {"by": "${factor}"}}]
    return {
        "fleet": str(fleet.resolve()),
        "scenarios": [{"name": "shrunk", "matrix": {"factor": factors}, "edits": edits}],
    }


def main(arguments: Sequence[str] | None = None) -> int:
    """Return 1 unless both runs give the same answers, and the second is enough faster."""
    parser = ArgumentParser(prog="python -m benchmarks.sweep", description="Time a sweep on one process and on more.")
    parser.add_argument("fleet", nargs="?", type=Path, help="default: a generated one")
    parser.add_argument("--machines", type=count, default=100, help="of the generated fleet; default: 100")
    parser.add_argument("--scenarios", type=count, default=16, help="beside the base; default: 16")
    parser.add_argument("--processes", type=count, default=2, help="of the second run; default: 2")
    parser.add_argument("--seconds-each", type=seconds, default=3, help="of counted work; default: 3")
    options = parser.parse_args(arguments)
    with TemporaryDirectory() as folder:
        fleet, path = options.fleet or Path(folder, "fleet.json"), Path(folder, "study.json")
        if options.fleet is None:
            write_fleet(Fleet.model_validate(generate("services", options.machines)), fleet)
        path.write_text(json.dumps(study(fleet, options.scenarios)), encoding="utf-8")
        command = [*FLEETPLAN, "whatif", path, "--json", "--repeatable", "--workers", 1, "--fresh"]
        command += ["--seconds-each", options.seconds_each]
        # Reading the program from disk must not count against the first run.
        run_command(*command, "--only", "base")
        one, many = (run_command(*command, "--processes", processes) for processes in (1, options.processes))
    if failure := next((run for run in (one, many) if run.status), None):
        print(f"a sweep failed: {failure.complaint}", file=sys.stderr)
        return 1
    answers = [
        [(row.status, row.cost, row.moves) for row in Comparison.model_validate_json(run.stdout).rows]
        for run in (one, many)
    ]
    speedup, same = one.seconds / many.seconds, answers[0] == answers[1]
    rows = [
        (1, f"{one.seconds:.1f}", "1.00", ""),
        (options.processes, f"{many.seconds:.1f}", f"{speedup:.2f}", "the same" if same else "DIFFERENT"),
    ]
    print(markdown(("Processes", "Seconds", "Times faster", "Answers"), rows))
    return int(not same or speedup < WANTED_SPEEDUP)


if __name__ == "__main__":
    sys.exit(exit_status(main))
