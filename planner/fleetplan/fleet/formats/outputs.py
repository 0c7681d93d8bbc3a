"""The files that a command is going to write, so that it refuses to write over anything that it reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from fleetplan_models.errors import Diagnostic, InputError

_OUTPUTS: ContextVar[tuple[Path, ...]] = ContextVar("outputs", default=())


def _refusal(output: Path, reason: str) -> InputError:
    return InputError(Diagnostic(file=str(output), message=f"cannot be written: {reason}; choose another name"))


@contextmanager
def will_write(output: Path) -> Iterator[None]:
    """Within the block, reading `output` under any of its names is an error."""
    if any(name.lower().endswith(".state.json") for name in (output.name, os.path.realpath(output))):
        raise _refusal(output, "that is the name of a state file")
    repeated = any(os.path.realpath(other) == os.path.realpath(output) for other in _OUTPUTS.get())
    if repeated and (output.is_file() or not output.exists()):
        raise _refusal(output, "the command already writes something else to it")
    token = _OUTPUTS.set((*_OUTPUTS.get(), output))
    try:
        yield
    finally:
        _OUTPUTS.reset(token)


def refuse_if_output(source: str | os.PathLike[str]) -> None:
    """Raise InputError if a file that is about to be read is one that the command writes."""
    for output in _OUTPUTS.get():
        with suppress(OSError):
            if output.is_file() and output.samefile(source):
                raise _refusal(output, "it is one of the command's inputs")


def refuse_outputs_in(folder: Path, suffixes: tuple[str, ...]) -> None:
    """Raise InputError if the command would add a file to a folder in which such files make up a fleet."""
    for output in _OUTPUTS.get():
        joins = output.suffix.lower() in suffixes and not output.name.startswith(".")
        if joins and os.path.realpath(output.parent) == os.path.realpath(folder):
            raise _refusal(output, f"it would be read as part of the fleet {folder}")
