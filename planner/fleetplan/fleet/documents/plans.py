"""Plan files."""

from pathlib import Path

from fleetplan.fleet.documents.join import refuse_newer_format
from fleetplan.fleet.formats.read import FilePath, file_error, read_json
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.formats.write import write_atomically
from fleetplan_models.plan import Plan


def read_plan(path: FilePath) -> Plan:
    """Read a plan, as `write_plan` wrote it or as someone edited it. Only `placement` is needed."""
    if Path(path).suffix.lower() == ".toml":
        raise file_error(path, "is not a plan; plans are JSON files, as `fleetplan plan --out` writes them")
    document = read_json(path)
    if isinstance(document, dict):
        refuse_newer_format(document, path)
        if not document.keys() & Plan.model_fields.keys() - {"format"} and document.keys() & {"machines", "workloads"}:
            raise file_error(path, "is a fleet, not a plan")
    return validate(Plan, document, path)


def write_plan(plan: Plan, path: FilePath) -> None:
    write_atomically(path, plan.to_json() + "\n")
