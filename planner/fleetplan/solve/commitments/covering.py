"""One linear program over the whole horizon: the master problem, with each period's covering relaxation inside it.

It needs no plans, so it bounds the total and points to the commitments in far less time than a pass takes.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fleetplan.problem.cost_model import MachinesOn
from fleetplan.problem.goals.models import relaxed_machines
from fleetplan.problem.tariffs import Tariff
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import volume_cuts
from fleetplan.solve.commitments.data import Horizon, Load
from fleetplan.solve.commitments.master import Master
from fleetplan.solve.presolve.residual import Residual

# The bound is lowered by this share, which is well above the solver's own error.
_BOUND_MARGIN = 1e-6


class Relaxed(NamedTuple):
    """A lower bound on the total, and for each load the machines that reach it, rounded."""

    bound: float
    usages: list[Counter[Tariff]]


class CoveringMaster(Master):
    """The linear master problem, in which any machines that meet a period's volume cuts may serve it.

    Args:
        horizon: The commitments that may be made.
        loads: The periods within the horizon, each priced as its residual problem is. Their usages are not read.
        residuals: For each load, what its machines must hold.
    """

    def __init__(self, horizon: Horizon, loads: Sequence[Load], residuals: Sequence[Residual]) -> None:
        self._residuals = residuals
        self._on: list[dict[int, MachinesOn]] = []
        super().__init__(horizon, loads, relaxed=True)

    def _machines(self, number: int) -> dict[int, MachinesOn]:
        covering = CoveringLp(self._residuals[number], self._solver)
        covering.add_cuts(volume_cuts(covering.residual))
        self._on.append(relaxed_machines(covering))
        return self._on[-1]

    def relax(self, seconds: float) -> Relaxed | None:
        """Return the solution, if there is one in time."""
        if not self._solve(seconds):
            return None
        usages = []
        for load, machines in zip(self._loads, self._on, strict=True):
            counts = {
                load.pricing.tariffs[tariff]: round(on.number.solution_value()) for tariff, on in machines.items()
            }
            usages.append(+Counter(counts))
        return Relaxed(self._solver.Objective().Value() * (1 - _BOUND_MARGIN), usages)
