"""Tell apart the files that a report can be made from."""

from pathlib import Path
from typing import Literal

from fleetplan.fleet.documents.join import refuse_newer_format
from fleetplan.fleet.documents.plans import read_plan
from fleetplan.fleet.formats.read import file_error, read_json, read_toml
from fleetplan.fleet.formats.validation import validate
from fleetplan_models.comparison import Comparison
from fleetplan_models.errors import InputError
from fleetplan_models.forecast import Forecast
from fleetplan_models.forecast_file import is_forecast_file
from fleetplan_models.plan import Plan

SourceKind = Literal["fleet", "scenarios", "sweep", "forecast file", "forecast"]
_READERS = {".json": read_json, ".toml": read_toml}


def _document(path: Path) -> dict[str, object]:
    read = _READERS.get(path.suffix.lower())
    document = read(path) if read and path.is_file() else None
    return document if isinstance(document, dict) else {}


def source_kind(path: Path) -> SourceKind:
    """Whatever is none of the others is taken for a fleet, whose reader says what is wrong."""
    document = _document(path)
    if document.get("kind") == "sweep":
        return "sweep"
    if document.get("kind") == "forecast":
        return "forecast"
    if document.get("kind") == "drill":
        raise file_error(path, "is a drill; a report is of a plan, a sweep or a forecast")
    if "placement" in document:
        raise file_error(path, "is a plan; give its fleet first, as in `fleetplan report FLEET PLAN`")
    if is_forecast_file(document):
        return "forecast file"
    return "scenarios" if "fleet" in document or "scenarios" in document else "fleet"


def read_saved_plan(path: Path) -> Plan:
    """Read a plan, and say so if the file is a sweep or a forecast instead."""
    try:
        return read_plan(path)
    except InputError:
        if (kind := _document(path).get("kind")) in ("sweep", "forecast"):
            raise file_error(
                path, f"is a {kind}, which needs no fleet: `fleetplan report {str(kind).upper()}`"
            ) from None
        raise


def read_sweep(path: Path) -> Comparison:
    """Read a sweep as `whatif --out` saves it."""
    document = read_json(path)
    refuse_newer_format(document, path)
    return validate(Comparison, document, path)


def read_forecast(path: Path) -> Forecast:
    """Read a forecast as `forecast --out` saves it."""
    document = read_json(path)
    refuse_newer_format(document, path)
    return validate(Forecast, document, path)
