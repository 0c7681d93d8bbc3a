"""The answers of a sweep that has not ended, kept on disk so that it can resume."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from itertools import chain
from pathlib import Path

from pydantic import ValidationError

from fleetplan.fleet.formats.write import write_atomically
from fleetplan.operations.whatif.job import Answer, Job
from fleetplan_models.errors import InputError

_DIGEST_LENGTH = 64


def digest(job: Job) -> str:
    """Name a job by all that it asks, so that no answer outlives a change to its fleet, its edits or fleetplan."""
    failures = list(chain.from_iterable(job.failures))
    lists = list(map(len, job.failures))
    models = (each.model_dump_json(exclude_unset=True, warnings=False) for each in (job.fleet, *failures))
    asked = (
        version("fleetplan"),
        job.options.seconds,
        job.options.seed,
        job.options.repeatable,
        job.options.goals,
        lists,
        *models,
    )
    return sha256(repr(asked).encode()).hexdigest()


class Journal:
    """One file for each answer, in a hidden folder beside the scenario file.

    Args:
        scenario_file: The file whose sweep it records.
        warn: Told, once, if the answers cannot be kept.
    """

    def __init__(self, scenario_file: Path, warn: Callable[[str], None] = warnings.warn) -> None:
        self.folder = scenario_file.with_name(f".{scenario_file.name}.resume")
        self._warn = warn
        self._writable = True

    def read(self, key: str) -> Answer | None:
        """Return the answer that is kept under a digest, unless it is missing or damaged."""
        try:
            return Answer.model_validate_json((self.folder / f"{key}.json").read_bytes())
        except (OSError, ValidationError):
            return None

    def write(self, key: str, answer: Answer) -> None:
        """Keep an answer under its job's digest."""
        if not self._writable:
            return
        try:
            self.folder.mkdir(exist_ok=True)
            write_atomically(self.folder / f"{key}.json", answer.model_dump_json(exclude_none=True))
        except (OSError, InputError) as error:
            self._writable = False
            self._warn(f"this sweep cannot resume if it is interrupted: {error}")

    def clear(self) -> None:
        """Delete the answers, and the folder if it holds nothing else."""
        with suppress(OSError):
            for file in self.folder.glob("?" * _DIGEST_LENGTH + ".json"):
                file.unlink()
            self.folder.rmdir()
