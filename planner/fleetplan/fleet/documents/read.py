"""Read a fleet from a TOML or JSON file, or from a folder of them."""

from collections.abc import Callable
from pathlib import Path

from fleetplan.fleet.documents.join import join_files
from fleetplan.fleet.documents.salvage import salvage
from fleetplan.fleet.formats.catalog import expand_catalogs
from fleetplan.fleet.formats.read import FilePath
from fleetplan.fleet.validate import find_errors
from fleetplan.fleet.validate.survey import Survey
from fleetplan.fleet.validate.totals import absurd_counts
from fleetplan_models.edits.own import apply_edits
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import Catalog


def _edited(fleet: Fleet) -> Fleet:
    # Edits expand counts, so the limits come first.
    if fleet.edits and (too_many := list(absurd_counts(Survey(fleet)))):
        raise InputError(*too_many)
    return apply_edits(fleet)


def read_fleet(path: FilePath, adjust: Callable[[Fleet], Fleet] | None = None) -> Fleet:
    """Return the checked fleet, with its catalogs read and its edits applied. Raise InputError with every mistake.

    `adjust` changes a well-formed fleet before its names are checked, as a state file does to `running`.
    """
    source = Path(path)
    joined = join_files(source)
    fleet = salvage(joined)
    # A catalog entry with a malformed field would give the wrong types.
    if any(joined.gaps.touch("catalogs", *Catalog.model_fields, key=key) for key in joined.keys.get("catalogs", ())):
        fleet = fleet.replace(catalogs=())
        joined.gaps.add("catalogs")
    try:
        fleet = expand_catalogs(fleet, source if fleet.catalogs and source.is_dir() else source.parent)
    except InputError as error:
        joined.errors += error.errors
        joined.gaps.add("catalogs")
    if not joined.errors:
        fleet = _edited(fleet)
    if adjust and not joined.errors:
        fleet = adjust(fleet)
    if errors := joined.errors + find_errors(fleet, joined.gaps):
        raise InputError(*sorted(errors, key=lambda error: error.file or ""))
    return fleet
