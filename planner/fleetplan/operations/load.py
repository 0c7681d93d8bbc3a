"""From a path to a checked fleet: its files or its yah workspace, then its state."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.formats.read import file_error
from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.overlay import lost_replicas, with_state
from fleetplan.fleet.state.store import read_state, state_path
from fleetplan.fleet.validate import find_warnings
from fleetplan.importers.yah.roots import is_workspace
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.state import State
from fleetplan_models.validation import NotCarriedWarning, Validation

_MOST_LOSSES = 20


class Sources(NamedTuple):
    # As the files have it. Only with its state need it be valid.
    declared: Fleet
    state: State | None
    fleet: Fleet
    not_carried: tuple[Diagnostic, ...]


def read_sources(path: Path, env: str | None, use_state: bool, rules: Sequence[CustomRule]) -> Sources:
    state = read_state(state_path(path, env)) if use_state else None
    declared: list[Fleet] = []

    def overlaid(fleet: Fleet) -> Fleet:
        declared.append(fleet)
        return fleet if state is None else with_state(fleet, state)

    not_carried: tuple[Diagnostic, ...] = ()
    if is_workspace(path):
        from fleetplan.importers.yah import import_yah

        imported = import_yah(path, env=env)
        fleet, not_carried = overlaid(imported.fleet), imported.not_carried
    else:
        fleet = read_fleet(path, overlaid)
        if env is not None:
            raise file_error(path, f"is not a yah workspace, so it has no environment {env!r}")
    if rules:
        fleet = fleet.with_rules(*rules)
    resolve_fleet(fleet)
    return Sources(declared[0], state, fleet, not_carried)


def _losses(sources: Sources, file: Path) -> Iterator[Diagnostic]:
    lost = lost_replicas(sources.fleet, sources.state) if sources.state else {}
    for machine, count in islice(lost.items(), _MOST_LOSSES):
        were = "its replica is" if count == 1 else f"its {count} replicas are"
        yield Diagnostic(file=str(file), message=f"{machine!r} is no longer in the fleet, so {were} lost")


def load(path: str | Path, *, env: str | None = None, state: bool = True) -> Fleet:
    """Read and check a fleet file, a folder of them, or a yah workspace. Raise InputError with every mistake.

    With `state`, what `apply` has recorded takes the place of `running`.
    """
    _, _, fleet, not_carried = read_sources(Path(path), env, state, ())
    for loss in not_carried:
        warnings.warn(str(loss), NotCarriedWarning, stacklevel=2)
    return fleet


def load_with_warnings(
    path: str | Path, *, env: str | None = None, state: bool = True, rules: Sequence[CustomRule] = ()
) -> tuple[Fleet, tuple[Diagnostic, ...]]:
    """As `load`, but bind more rules, and return every warning instead of issuing any."""
    sources = read_sources(Path(path), env, state, rules)
    losses = _losses(sources, state_path(path, env))
    return sources.fleet, (*sources.not_carried, *losses, *find_warnings(resolve_fleet(sources.fleet).spec))


def validate(fleet: Fleet | str | Path, *, env: str | None = None, state: bool = True) -> Validation:
    """Return the errors of a fleet, or of the fleet at a path, or its warnings if it has none."""
    try:
        if isinstance(fleet, Fleet):
            return Validation(warnings=tuple(find_warnings(resolve_fleet(fleet).spec)))
        return Validation(warnings=load_with_warnings(fleet, env=env, state=state)[1])
    except InputError as error:
        return Validation(errors=error.errors)
