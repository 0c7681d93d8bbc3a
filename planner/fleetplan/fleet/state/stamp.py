"""Mark an import as newer than the state that its fleet has."""

from hashlib import sha256
from pathlib import Path

from fleetplan.fleet.state.basis import short_digest
from fleetplan.fleet.state.locate import state_path
from fleetplan_models.fleet import Fleet, ImportStamp


def stamped(fleet: Fleet, out: Path) -> Fleet:
    """Return an imported fleet as it is to be saved in `out`, be that a fleet of its own or a part of a folder.

    An import that finds just what the last one found would otherwise not be told from it.
    """
    states = [file for file in (state_path(out), state_path(out.parent)) if file.is_file()]
    if not states:
        return fleet
    digest = short_digest([sha256(file.read_bytes()).hexdigest() for file in states])
    return fleet.replace(imports=(ImportStamp(supersedes=digest),))
