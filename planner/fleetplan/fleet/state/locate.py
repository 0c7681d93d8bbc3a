"""Where a fleet's state lies, also when the fleet is reached through a link, or was renamed or moved."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.state.machines import declared_names
from fleetplan.fleet.state.store import read_state
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.state import State

_SUFFIX = ".state.json"
# What a state calls a fleet that is the folder around it.
FOLDER = "."


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def state_path(fleet: str | Path, env: str | None = None) -> Path:
    """Return the state file of a fleet file, a fleet folder, or one environment of a yah workspace.

    Args:
        fleet: The fleet's path. A link shares the state of the file that it leads to.
        env: The environment of a yah workspace.

    Raises:
        InputError: A link and its file each have a state of their own.
    """
    path = Path(fleet)
    suffix = _SUFFIX if env is None else f".{quote(env, safe='')}{_SUFFIX}"
    if path.is_dir():
        return path / f"fleet{suffix}"
    beside = path.parent / f"{path.stem}{suffix}"
    if not path.is_symlink():
        return beside
    shared = _real(path).parent / f"{_real(path).stem}{suffix}"
    if beside.exists() and shared.exists() and not beside.samefile(shared):
        raise file_error(path, f"is a link, and has two states: {beside} and {shared}; delete the one that is wrong")
    return beside if beside.exists() else shared


def owner_name(fleet: Path) -> str:
    """Return what a state calls the fleet that it belongs to."""
    return FOLDER if fleet.is_dir() else _real(fleet).name


def _is_claimed(file: Path, state: State, fleet: Path) -> bool:
    """Tell whether a state belongs to another fleet, which is neither a part of this one nor its folder."""
    if state.fleet == FOLDER:
        return fleet.is_dir() or file.parent != fleet.parent
    stem = file.name.removesuffix(_SUFFIX)
    return file.parent != fleet and any((file.parent / f"{stem}{suffix}").exists() for suffix in (".toml", ".json"))


def _speaks_of(state: State, declared: Fleet) -> bool:
    """Tell whether most of a state's workloads are a fleet's, and some of its machines or types too."""
    shared = state.workloads.keys() & {workload.name for workload in declared.workloads}
    if 2 * len(shared) <= min(len(state.workloads), len(declared.workloads)):
        return False
    hosts = {machine for entry in state.workloads.values() for batch in entry.replicas for machine in batch.machines}
    if not declared_names(declared).isdisjoint(hosts.union(state.released)):
        return True
    return not {kind.name for kind in declared.instance_types}.isdisjoint(kind.name for kind in state.instance_types)


def _strays(fleet: Path, declared: Fleet) -> Iterator[tuple[Path, State]]:
    home = fleet if fleet.is_dir() else fleet.parent
    for folder in dict.fromkeys((home, home.parent, _real(Path()))):
        for file in sorted(folder.glob(f"*{_SUFFIX}")):
            # What cannot be read as a state is not known to be this fleet's.
            with suppress(InputError, OSError):
                state = read_state(file) if file.is_file() else None
                if state and not _is_claimed(file, state, fleet) and _speaks_of(state, declared):
                    yield file, state


def refuse_stray_state(fleet: Path, declared: Fleet) -> None:
    """Raise InputError if a fleet with no state seems to have left one behind.

    Args:
        fleet: Its file or folder. States are looked for there, one folder up, and in the working folder.
        declared: What it declares.
    """
    for file, state in _strays(_real(fleet), declared):
        if state.fleet == FOLDER:
            advice = f"to use it, name the folder {file.parent} as the fleet"
        else:
            advice = f"if the fleet was renamed or moved, move it to {state_path(fleet)}, and otherwise delete it"
        message = f"has no state of its own, but {file} records these workloads; {advice}. --no-state ignores it"
        raise file_error(fleet, message)
