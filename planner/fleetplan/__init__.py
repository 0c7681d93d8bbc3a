"""`terraform plan` for placement.

`__init__.pyi` lists the public names. Each is imported on first use, so that `import fleetplan` loads no solver.
"""

import lazy_loader

from fleetplan.operations.methods import Methods
from fleetplan.views.presenter import Views
from fleetplan_models.display import present_with
from fleetplan_models.operations import operate_with

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

present_with(Views())
operate_with(Methods())
