"""LP-guided restarts: the machines that the covering relaxation would use, if it had to leave some slack."""

from typing import NamedTuple

import numpy as np

from fleetplan.problem.cost_model import Term
from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.exchanges import Exchanges
from fleetplan.solve.local_search.machine_counts import are_available, score_counts
from fleetplan.solve.local_search.margins import margin_terms
from fleetplan.solve.local_search.opening import machine_prices

# Slack never takes more than this share of what all machines together have to spare.
_MOST_SPARE_SHARE = 0.9
# Using a machine that is not in use yet costs about this share of its price more.
_INERTIA = 1e-3
_INERTIA_NOISE = 0.5
# Displacing every replica costs this many times as much as replacing every machine.
_DISPLACEMENT_INERTIA = 3
_ROUNDING = 1e-6
_TINY = 1e-9


def with_slack(level: Level, slack: float) -> Cuts:
    """Return a level's cuts, each asking for this share more."""
    cuts = level.cuts
    spare = (cuts.supply @ level.residual.classes.most - cuts.need).clip(0)
    need = cuts.need + np.minimum(slack * cuts.need, _MOST_SPARE_SHARE * spare)
    return Cuts(cuts.supply, need, cuts.extra * (1 + slack))


def _inertia(level: Level, covering: CoveringLp, counts: Ints, random: np.random.Generator) -> list[Term]:
    """Return small terms that break ties in favour of the machines in use, and of those where replicas run."""
    problem = level.problem
    prices = np.ones(len(counts))
    if level.objective.follows_machines:
        prices = machine_prices(level)[covering.classes.example]
    weights = _INERTIA * (prices + _INERTIA * prices.mean() + _TINY)
    terms = []
    for used, count, weight in zip(covering.used, counts.tolist(), weights.tolist(), strict=True):
        added = covering.variable(0, np.inf)
        covering.require(added >= used - count)
        terms.append(weight * random.uniform(1 - _INERTIA_NOISE, 1) * added)
    for objective in level.incumbent.objectives:
        for goal in objective.goals:
            if goal.counts_displaced and goal.in_relaxation and goal.can_vary(problem):
                if_all_leave = len(problem.running_machine) * goal.typical_cost(problem)
                terms.append(_DISPLACEMENT_INERTIA * float(weights @ counts) / if_all_leave * covering.goal_term(goal))
    return terms


def _rounded(level: Level, exact: Floats) -> Ints:
    """Round up. While that breaks a limit, the machines that were wanted least go again."""
    counts: Ints = np.ceil(exact - _ROUNDING).astype(np.int64)
    fractional = np.count_nonzero(counts > exact + _ROUNDING)
    for machine_class in np.argsort(exact - counts, kind="stable")[:fractional].tolist():
        if not score_counts(level, counts).excess and are_available(level.residual, counts):
            break
        counts[machine_class] -= 1
    return counts


def _tidied(level: Level, counts: Ints, need: Floats, exchanges: Exchanges) -> Ints:
    """Win back by exchanges some of what rounding has added."""
    # Under a limit on displaced replicas, the program has already spent them all.
    if not level.objective.pays_for_machines or level.ceilings.most_displaced is not None:
        return counts
    for _ in range(level.params.local_search.exchanges.most_tidying):
        exchange = exchanges.choose(counts, need) if level.clock.left else None
        if exchange is None:
            break
        counts = exchange.applied_to(counts)
    return counts


class Relaxed(NamedTuple):
    """A solution of the covering relaxation.

    Attributes:
        counts: The machines in use, by class.
        optional: The replicas that are placed beyond each shape's minimum.
    """

    counts: Floats
    optional: Floats

    def need(self, cuts: Cuts) -> Floats:
        """Return what some cuts ask of the machines, with those replicas placed."""
        return (cuts.need + cuts.extra @ self.optional) * (1 - _ROUNDING)


def solve_relaxation(level: Level, cuts: Cuts, in_use: Ints, random: np.random.Generator) -> Relaxed | None:
    """Solve the covering relaxation, or return None if it has no solution or time runs out.

    Args:
        level: Gives the ceilings and the objective.
        cuts: The level's, with some slack.
        in_use: The machines in use, by class. The result stays near them where that costs little.
        random: Varies the choice among equal solutions.
    """
    covering = CoveringLp(level.residual)
    margins = margin_terms(level, covering, cuts, covering.add_cuts(cuts))
    terms = [covering.term(level.objective), *_inertia(level, covering, in_use, random), *margins]
    covering.solver.Minimize(covering.total(terms))
    if covering.solve(level.clock) != "solved":
        return None
    optional = np.zeros(level.residual.shapes.count)
    optional[list(covering.optional)] = [placed.solution_value() for placed in covering.optional.values()]
    return Relaxed(covering.counts(), optional)


def rounded_up(level: Level, relaxed: Relaxed, cuts: Cuts, exchanges: Exchanges) -> Ints:
    """Return whole counts of machines by class.

    Args:
        level: Gives the cuts, the ceilings and the objective.
        relaxed: The solution to round.
        cuts: What it was solved with.
        exchanges: Wins back some of what rounding adds.
    """
    return _tidied(level, _rounded(level, relaxed.counts), relaxed.need(cuts), exchanges)
