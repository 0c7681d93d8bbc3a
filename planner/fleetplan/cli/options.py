"""The arguments and flags that commands share, so that they read and fail alike."""

import math
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fleetplan.fleet.formats.outputs import will_write
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.limits import MAX_REPLICAS

if TYPE_CHECKING:
    from fleetplan_models.goals import Goal, Weights


def writable(context: typer.Context, path: Path | None) -> Path | None:
    """An option's callback that refuses a file that cannot or must not be written, before any time is spent."""
    if path is not None:
        _check_writable(path)
        context.with_resource(will_write(path))
    return path


def _check_writable(path: Path) -> None:
    try:
        if path.is_dir():
            reason = "it is a folder"
        elif path.exists() and not os.access(path, os.W_OK):
            reason = "it is read-only"
        else:
            # A file is replaced from a draft beside it. A pipe or a device is written to as it is.
            if path.is_file() or not path.exists():
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
            return
    except FileNotFoundError:
        reason = "its folder does not exist"
    except OSError as error:
        reason = str(error.strerror)
    raise InputError(Diagnostic(file=str(path), message=f"cannot be written: {reason}"))


def _seconds(value: float | None) -> float | None:
    if value is not None and not (math.isfinite(value) and value > 0):
        raise typer.BadParameter("should be a number of seconds above 0.")
    return value


def split_commas(text: str | None) -> tuple[str, ...]:
    """Return the words of a flag such as `--zones a,b`."""
    return tuple(word for part in (text or "").split(",") if (word := part.strip()))


def parse_goals(text: str | None) -> "tuple[Goal | Weights, ...] | None":
    """Return the ranks that `--goals` names, or raise InputError for each that cannot be read."""
    from fleetplan_models.goals import parse_ranks

    return None if text is None else parse_ranks(text, "--goals")


FleetPath = Annotated[
    Path, typer.Argument(metavar="FLEET", help="A .toml or .json file, a folder of them, or a yah workspace.")
]
WorkloadName = Annotated[str, typer.Argument(metavar="WORKLOAD", help="The name of a workload.")]
PlanPath = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan file, as `plan --out` saves it.")]

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value, and nothing else, on standard output.")]
Verbose = Annotated[
    int,
    typer.Option("--verbose", "-v", count=True, show_default=False, help="Log on standard error; -vv logs more."),
]
Env = Annotated[
    str | None, typer.Option("--env", metavar="NAME", help="One environment of a yah workspace, in place of all.")
]
AllowPartial = Annotated[bool, typer.Option("--allow-partial", help="Accept a plan that leaves replicas out.")]
NoState = Annotated[bool, typer.Option("--no-state", help="Ignore the state file, and start from `running`.")]
Plugins = Annotated[
    list[str] | None, typer.Option("--plugin", metavar="MODULE", help="Load your own rules from Python. May repeat.")
]

Group = Annotated[str | None, typer.Option("--group", metavar="GROUP", help="Only machines of this sovereign group.")]
Constraints = Annotated[
    str | None, typer.Option("--constraints", metavar="PAIRS", help='One more portable layer, as in "cpu=4 mem=8G".')
]
ProviderConstraints = Annotated[
    str | None,
    typer.Option("--provider-constraints", metavar="PAIRS", help='One more provider layer, as in "zone=eu-north-a".'),
]

Goals = Annotated[
    str | None,
    typer.Option(
        "--goals",
        metavar="A,B",
        help="Goals to rank first, or weighted sums such as 730*cost+5*moves: risk, moves, preferences, overload, "
        "traffic, cost, replicas, machines, balance.",
    ),
]
MaxMoves = Annotated[
    int | None, typer.Option("--max-moves", metavar="N", min=0, max=MAX_REPLICAS, help="Move at most N replicas.")
]
TimeLimit = Annotated[
    float | None,
    typer.Option("--time-limit", metavar="SECONDS", callback=_seconds, help="Bound the whole command.  [default: 30]"),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, max=2**31 - 1, help="Seed the search.")]
Workers = Annotated[
    int | None, typer.Option("--workers", metavar="N", min=1, max=1024, help="Search on N threads, not on every core.")
]
Repeatable = Annotated[
    bool, typer.Option("--repeatable", help="Count work instead of time, so that equal input gives an equal plan.")
]
MaxParallel = Annotated[
    int | None, typer.Option("--max-parallel", metavar="N", min=1, help="At most N actions in one wave.")
]
Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", callback=writable, help="Save the plan as JSON.")]
