"""The operations that the models offer as methods."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fleetplan_models.cost import Chargeback
    from fleetplan_models.fleet import Fleet


class Methods:
    """Imports each operation on first use, since `import fleetplan` makes one of these."""

    def cost(self, fleet: "Fleet") -> "Chargeback":
        from fleetplan.operations.cost.chargeback import cost

        return cost(fleet)
