"""Reading, writing and locking the state file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fleetplan.fleet.documents.join import refuse_newer_format
from fleetplan.fleet.formats.read import file_error, read_json
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.formats.write import write_atomically
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.state import State

# The lock file is empty and outlives its holder, so whoever else may write the state must be able to open it.
_LOCK_MODE = 0o666


class BusyError(InputError):
    """Another process holds the right to change a state file."""


def read_state(path: Path) -> State | None:
    """Return the state in a file, or None if nothing has been applied yet."""
    if not path.exists():
        return None
    document = read_json(path)
    if isinstance(document, dict):
        refuse_newer_format(document, path)
    return validate(State, document, path)


def write_state(state: State, path: Path) -> None:
    """Replace a state file in one step. Hold `locked` from the read that the new state rests on."""
    body = state.model_dump_json(exclude_defaults=True, exclude={"format"}, indent=1)
    write_atomically(path, f'{{\n "format": {state.format},{body[1:]}\n')


@contextmanager
def locked(path: Path, wait: float = 60) -> Iterator[None]:
    """Wait for the sole right to change a state file. It ends with the block, or with the process.

    Args:
        path: The state file, which need not exist. The lock is a hidden file beside it, or beside what it links to.
        wait: How many seconds to wait for another holder.

    Raises:
        BusyError: Another process still holds it.
        InputError: The file's folder is missing, or the lock cannot be made in it.
    """
    # Imported late: few commands lock, and the library is slow to load.
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    # The library would create a mistyped folder.
    if not target.parent.is_dir():
        raise file_error(path.parent, "is not a folder")
    lock = FileLock(target.with_name(f".{target.name}.lock"), mode=_LOCK_MODE)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        message = "is in use by another `fleetplan execute` or `apply`; try again when that has ended"
        raise BusyError(Diagnostic(file=str(path), message=message)) from None
    except OSError as error:
        raise file_error(path, f"cannot be locked: {error.strerror or error}") from None
    try:
        yield
    finally:
        lock.release()
