"""Open the fleet that a command was given."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fleetplan.cli.output import print_diagnostics

if TYPE_CHECKING:
    from fleetplan.operations.load import Sources
    from fleetplan_models.custom import CustomRule
    from fleetplan_models.errors import Diagnostic
    from fleetplan_models.fleet import Fleet

WARNINGS_SHOWN = 5
# The last fleet opened is never freed: after a large one, that would hold up the exit.
_kept: "list[Fleet]" = []


def plugin_rules(modules: Sequence[str] | None) -> "Sequence[CustomRule]":
    """Return the rules of the modules that `--plugin` names."""
    if not modules:
        return ()
    from fleetplan.explainer.plugins import load_plugins

    return load_plugins(modules)


def load_fleet(
    path: Path, env: str | None, no_state: bool, plugins: Sequence[str] | None, *, lint: bool = False
) -> "tuple[Fleet, Sequence[Diagnostic]]":
    """Load and check a fleet with its state and plug-ins, and return it with its warnings."""
    from fleetplan.operations.load import load_with_warnings

    fleet, warnings = load_with_warnings(path, env=env, state=not no_state, rules=plugin_rules(plugins), lint=lint)
    _kept[:] = [fleet]
    return fleet, warnings


def open_fleet(
    path: Path, env: str | None = None, no_state: bool = False, plugins: Sequence[str] | None = None
) -> "Fleet":
    """Load a fleet, and print its first warnings on standard error."""
    fleet, warnings = load_fleet(path, env, no_state, plugins)
    print_diagnostics("warning", warnings, WARNINGS_SHOWN)
    return fleet


def open_sources(path: Path, env: str | None, no_state: bool, plugins: Sequence[str] | None) -> "Sources":
    """As `open_fleet`, but return the state and the files' own fleet too."""
    from fleetplan.fleet.resolve.fleet import warnings_of
    from fleetplan.operations.load import read_sources

    sources = read_sources(path, env=env, use_state=not no_state, rules=plugin_rules(plugins))
    _kept[:] = [sources.fleet]
    print_diagnostics("warning", warnings_of(sources.fleet), WARNINGS_SHOWN)
    return sources
