"""Whether a residual problem is of a size for column generation."""

import numpy as np

from fleetplan.solve.params.column_generation import MasterParams
from fleetplan.solve.presolve.residual import Residual


def suits_patterns(residual: Residual, params: MasterParams) -> bool:
    """Return whether there is something to pack, and the master would be small enough to solve often."""
    shapes, classes = residual.shapes, residual.classes
    further_zones = len(np.unique(classes.zone)) - 1
    rows = shapes.count + further_zones * np.count_nonzero(shapes.zoned)
    return bool(0 < rows <= params.most_rows and 0 < classes.count <= params.most_classes)
