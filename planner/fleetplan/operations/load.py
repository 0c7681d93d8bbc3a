"""From a path to a checked fleet: its files or its yah workspace, then its state."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.resolve.fleet import resolve_fleet, warnings_of
from fleetplan.fleet.state.overlay import lost_replicas, with_state
from fleetplan.fleet.state.store import read_state, state_path
from fleetplan.importers.yah.roots import is_workspace
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.state import State
from fleetplan_models.validation import NotCarriedWarning, Validation

_MOST_LOSSES = 20


class Sources(NamedTuple):
    """What was read from a path.

    Attributes:
        declared: The fleet as the files have it. Only with its state need it be valid.
        state: What `apply` has recorded, if anything.
        fleet: The two together, checked.
        not_carried: What a yah workspace says that the fleet cannot.
    """

    declared: Fleet
    state: State | None
    fleet: Fleet
    not_carried: tuple[Diagnostic, ...] = ()


def _overlaid(declared: Fleet, state: State | None) -> Fleet:
    return declared if state is None else with_state(declared, state)


def _read_workspace(path: Path, env: str | None, state: State | None) -> Sources:
    # Imported late, so that reading a fleet file does not load the importer.
    from fleetplan.importers.yah import import_yah

    imported = import_yah(path, env=env)
    return Sources(imported.fleet, state, _overlaid(imported.fleet, state), imported.not_carried)


def _read_files(path: Path, env: str | None, state: State | None) -> Sources:
    seen: list[Fleet] = []

    def overlay(declared: Fleet) -> Fleet:
        seen.append(declared)
        return _overlaid(declared, state)

    fleet = read_fleet(path, overlay)
    if env is not None:
        raise file_error(path, f"is not a yah workspace, so it has no environment {env!r}")
    (declared,) = seen
    return Sources(declared, state, fleet)


def read_sources(
    path: Path, *, env: str | None = None, use_state: bool = True, rules: Sequence[CustomRule] = ()
) -> Sources:
    """Read a fleet and its state, and check them together.

    Args:
        path: A fleet file, a folder of them, or a yah workspace.
        env: The environment of a yah workspace.
        use_state: Whether to read the state.
        rules: Custom rules that bind the fleet as well.
    """
    state = read_state(state_path(path, env)) if use_state else None
    read = _read_workspace if is_workspace(path) else _read_files
    sources = read(path, env, state)
    fleet = sources.fleet.with_notices((*sources.not_carried, *_losses(sources, state_path(path, env))))
    if rules:
        fleet = fleet.with_rules(*rules)
    resolve_fleet(fleet)
    return sources._replace(fleet=fleet)


def _losses(sources: Sources, file: Path) -> Iterator[Diagnostic]:
    lost = lost_replicas(sources.fleet, sources.state) if sources.state else {}
    for machine, count in islice(lost.items(), _MOST_LOSSES):
        were = "its replica is" if count == 1 else f"its {count} replicas are"
        yield Diagnostic(file=str(file), message=f"{machine!r} is no longer in the fleet, so {were} lost")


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
    path: str | Path, *, env: str | None = None, state: bool = True, rules: Sequence[CustomRule] = ()
) -> tuple[Fleet, tuple[Diagnostic, ...]]:
    """As `load`, but bind more `rules`, and return every warning instead of issuing any."""
    sources = read_sources(Path(path), env=env, use_state=state, rules=rules)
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
        _, found = load_with_warnings(fleet, env=env, state=state)
        return Validation(warnings=found)
    except InputError as error:
        return Validation(errors=error.errors)
