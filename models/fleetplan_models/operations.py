"""What a fleet can work out about itself. The models state the interface, and know no implementation of it."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from fleetplan_models.cost import Chargeback
    from fleetplan_models.fleet import Fleet
    from fleetplan_models.plan import Plan


class Operations(Protocol):
    """The operations that are also methods of a model."""

    def cost(self, fleet: "Fleet") -> "Chargeback":
        """Return a fleet's bill as it stands."""

    def after(self, fleet: "Fleet", plan: "Plan") -> "Fleet":
        """Return a fleet as it will be once a plan is carried out."""


_chosen: Operations | None = None


def operate_with(chosen: Operations) -> None:
    """Choose what carries out the models' operations. `import fleetplan` supplies its own."""
    global _chosen
    _chosen = chosen


def operations() -> Operations:
    """Return what was chosen."""
    if _chosen is None:
        raise RuntimeError("this needs `import fleetplan` first")
    return _chosen
