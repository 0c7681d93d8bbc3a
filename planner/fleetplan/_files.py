"""The public names of the functions that read and write files. `lazy_loader` cannot rename what it exports."""

from fleetplan.fleet.documents.plans import read_plan as load_plan
from fleetplan.fleet.documents.plans import write_plan as save_plan
from fleetplan.fleet.documents.write import write_fleet as save

__all__ = ["load_plan", "save", "save_plan"]
