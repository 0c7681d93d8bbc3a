"""The operations that the models offer as methods."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetplan_models.cost import Chargeback
    from fleetplan_models.fleet import Fleet
    from fleetplan_models.plan import Plan


class Methods:
    """Imports each operation on first use, since `import fleetplan` makes one of these."""

    def cost(self, fleet: "Fleet") -> "Chargeback":
        from fleetplan.operations.cost.chargeback import cost

        return cost(fleet)

    def after(self, fleet: "Fleet", plan: "Plan") -> "Fleet":
        from fleetplan.operations.apply.after import after

        return after(fleet, plan)
