"""The state file: where it lies, and reading, writing and locking it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from fleetplan.fleet.documents.join import refuse_newer_format
from fleetplan.fleet.formats.read import read_json
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.formats.write import write_atomically
from fleetplan_models.state import State


def state_path(fleet: str | Path, env: str | None = None) -> Path:
    """Return the state file of a fleet file, a fleet folder, or one environment of a yah workspace."""
    path, suffix = Path(fleet), ".state.json" if env is None else f".{quote(env, safe='')}.state.json"
    return path / f"fleet{suffix}" if path.is_dir() else path.parent / f"{path.stem}{suffix}"


def read_state(path: Path) -> State | None:
    if not path.exists():
        return None
    document = read_json(path)
    if isinstance(document, dict):
        refuse_newer_format(document, path)
    return validate(State, document, path)


def write_state(state: State, path: Path) -> None:
    body = state.model_dump_json(exclude_defaults=True, exclude={"format"}, indent=1)
    write_atomically(path, f'{{\n "format": {state.format},{body[1:]}\n')


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the sole right to change a state file. The lock is on its folder, and ends with the process."""
    import fcntl

    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)
