"""Keep a restart's machines away from the edge of each cut, where that costs next to nothing.

The relaxation is content to give one zone only the replicas that its spreads force there. Thousands of spreads must
then all lean the same way, which the local search is slow to bring about.
"""

from collections.abc import Sequence

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.opening import machine_prices

# Past this share of a cut's need, more margin earns nothing.
_WIDEST = 0.06
# All the margins that one machine adds earn at most this share of its price.
_REWARD = 0.05


def margin_terms(level: Level, covering: CoveringLp, cuts: Cuts, rows: Sequence[Term]) -> list[Term]:
    """Return small rewards, to be minimised, for exceeding each cut.

    Args:
        level: Gives the prices. Only one that follows the machines in use, and has a spread, gets any.
        covering: The relaxation, which takes a variable for each margin.
        cuts: Its cuts.
        rows: Its row for each.
    """
    prices = machine_prices(level)[covering.classes.example]
    if not (level.objective.pays_for_machines and level.problem.tallies.spreads and prices.any()):
        return []
    supply, prices = cuts.supply[:, prices > 0], prices[prices > 0]
    most_for_price = (supply / prices).max(axis=1, initial=0)
    unit_prices = np.divide(1, most_for_price, out=np.zeros_like(most_for_price), where=most_for_price > 0)
    overlap = (unit_prices @ supply / prices).max(initial=1)
    terms = []
    for row, need, unit_price in zip(rows, cuts.need.tolist(), unit_prices.tolist(), strict=True):
        margin = covering.variable(0, _WIDEST * max(0.0, need))
        row.SetCoefficient(margin, -1)
        terms.append(-_REWARD * unit_price / overlap * margin)
    return terms
