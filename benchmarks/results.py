"""What a comparison found, as it is saved."""

import os
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from fleetplan_models.errors import InputError

OURS = "fleetplan"
Outcome = Literal["valid", "invalid", "no answer", "skipped", "missing"]


def this_machine() -> str:
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"


class Run(BaseModel):
    """One planner's answer on one fleet, with one time limit and seed."""

    fleet: str
    # Of the fleet's content, so that runs on different fleets of one name are never merged.
    digest: str
    planner: str
    limit: float
    seed: int = 0
    machine: str = Field(default_factory=this_machine)
    outcome: Outcome = "no answer"
    note: str = ""
    seconds: float | None = None
    peak_mib: float | None = None
    # The compared ranks in order, as the verifier measures them. Only a valid answer has any.
    goals: dict[str, float] = Field(default_factory=dict)
    # Both of the first goal: a proved bound, and the seconds at which each value was reached.
    bound: float | None = None
    progress: list[tuple[float, float]] = Field(default_factory=list)


class Results(BaseModel):
    """A results file."""

    format: Literal[1] = 1
    runs: list[Run]


def read_runs(path: Path) -> list[Run]:
    try:
        return Results.model_validate_json(path.read_bytes()).runs
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "content"
        raise InputError(f"{path}: {field}: not a results file: {first['msg']}") from None


def merge(runs: Iterable[Run]) -> list[Run]:
    """A later run replaces an earlier one of the same fleet, planner, time limit and seed, unless it is missing."""
    merged: dict[object, Run] = {}
    digests: dict[str, str] = {}
    for run in runs:
        if digests.setdefault(run.fleet, run.digest) != run.digest:
            raise InputError(f"two different fleets are named {run.fleet}, so their results cannot be merged")
        key = run.fleet, run.planner, run.limit, run.seed
        if run.outcome != "missing" or key not in merged:
            merged[key] = run
    return list(merged.values())


def by_fleet(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Group runs by fleet, ours first."""
    fleets: dict[str, list[Run]] = {}
    for run in runs:
        fleets.setdefault(run.fleet, []).append(run)
    return {name: sorted(found, key=lambda run: run.planner != OURS) for name, found in fleets.items()}
