"""From a path to a checked fleet: its files or its yah workspace, then its state."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.resolve.fleet import resolve_fleet, warnings_of
from fleetplan.fleet.state.locate import refuse_stray_state, state_path
from fleetplan.fleet.state.overlay import overlay
from fleetplan.fleet.state.store import read_state
from fleetplan.importers.yah.roots import is_workspace
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.state import State
from fleetplan_models.validation import NotCarriedWarning, Validation


class Sources(NamedTuple):
    """What was read from a path.

    Attributes:
        declared: The fleet as the files have it. Only with its state need it be valid.
        state: What has been recorded, if anything, less what the files have observed since.
        fleet: The two together, checked.
        recorded: The state as its file has it.
        contradicted: Whether the files have overruled something that was recorded.
        not_carried: What a yah workspace says that the fleet cannot.
    """

    declared: Fleet
    state: State | None
    fleet: Fleet
    recorded: State | None = None
    contradicted: bool = False
    not_carried: tuple[Diagnostic, ...] = ()


def _together(declared: Fleet, state_file: Path | None) -> Sources:
    recorded = read_state(state_file) if state_file else None
    if recorded is None:
        return Sources(declared, None, declared)
    both = overlay(declared, recorded)
    notices = (Diagnostic(file=str(state_file), message=notice) for notice in both.notices)
    return Sources(declared, both.state, both.fleet.with_notices(notices), recorded, both.contradicted)


def _read_workspace(path: Path, env: str | None, state_file: Path | None, lint: bool) -> Sources:
    # Imported late, so that reading a fleet file does not load the importer.
    from fleetplan.importers.yah import import_yah

    imported = import_yah(path, env=env, lint=lint)
    sources = _together(imported.fleet, state_file)
    return sources._replace(fleet=sources.fleet.with_notices(imported.not_carried), not_carried=imported.not_carried)


def _read_files(path: Path, env: str | None, state_file: Path | None) -> Sources:
    read: list[Sources] = []

    def with_state(declared: Fleet) -> Fleet:
        if state_file and env is None and not state_file.exists():
            refuse_stray_state(path, declared)
        read.append(_together(declared, state_file))
        return read[0].fleet

    fleet = read_fleet(path, with_state)
    if env is not None:
        raise file_error(path, f"is not a yah workspace, so it has no environment {env!r}")
    return read[0]._replace(fleet=fleet)


def read_sources(
    path: Path, *, env: str | None = None, use_state: bool = True, rules: Sequence[CustomRule] = (), lint: bool = False
) -> Sources:
    """Read a fleet and its state, and check them together.

    Args:
        path: A fleet file, a folder of them, or a yah workspace.
        env: The environment of a yah workspace.
        use_state: Whether to read the state.
        rules: Custom rules that bind the fleet as well.
        lint: Whether to refuse what yah loads and its own validation rejects.
    """
    state_file = state_path(path, env) if use_state else None
    sources = _read_workspace(path, env, state_file, lint) if is_workspace(path) else _read_files(path, env, state_file)
    fleet = sources.fleet.with_rules(*rules) if rules else sources.fleet
    resolve_fleet(fleet)
    return sources._replace(fleet=fleet)


def load(path: str | Path, *, env: str | None = None, state: bool = True) -> Fleet:
    """Read and check a fleet.

    Args:
        path: A fleet file, a folder of them, or a yah workspace.
        env: The environment of a yah workspace.
        state: Whether what `apply` has recorded takes the place of `running`.

    Raises:
        InputError: With every mistake.
    """
    sources = read_sources(Path(path), env=env, use_state=state)
    for loss in sources.not_carried:
        warnings.warn(str(loss), NotCarriedWarning, stacklevel=2)
    return sources.fleet


def load_with_warnings(
    path: str | Path,
    *,
    env: str | None = None,
    state: bool = True,
    rules: Sequence[CustomRule] = (),
    lint: bool = False,
) -> tuple[Fleet, tuple[Diagnostic, ...]]:
    """As `load`, but bind more `rules`, and return every warning instead of issuing any."""
    sources = read_sources(Path(path), env=env, use_state=state, rules=rules, lint=lint)
    return sources.fleet, warnings_of(sources.fleet)


def validate(fleet: Fleet | str | Path, *, env: str | None = None, state: bool = True) -> Validation:
    """Return a fleet's errors, or its warnings if it has none.

    Args:
        fleet: A fleet, or a path that `load` takes.
        env: As for `load`.
        state: As for `load`.
    """
    try:
        if isinstance(fleet, Fleet):
            return Validation(warnings=warnings_of(fleet))
        _, found = load_with_warnings(fleet, env=env, state=state, lint=True)
        return Validation(warnings=found)
    except InputError as error:
        return Validation(errors=error.errors)
