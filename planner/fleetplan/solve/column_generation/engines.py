"""The engines built on linear programs: lower bounds from the cuts, and rounded pattern solutions."""

import numpy as np

from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.staying import anchors
from fleetplan.solve.bounds.assignment_lp import AssignmentLp, suits_assignment_lp
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import Cuts
from fleetplan.solve.bounds.evictions import least_displaced
from fleetplan.solve.bounds.trade_offs import bound_on_sum, displaced_within
from fleetplan.solve.clock import Clock
from fleetplan.solve.column_generation.dive import Dive
from fleetplan.solve.column_generation.generator import ColumnGenerator
from fleetplan.solve.column_generation.master import RestrictedMaster
from fleetplan.solve.level import Engine, Level, PatternSolution
from fleetplan.solve.presolve.master_size import suits_patterns


def prove_by_cuts(level: Level, objective: Objective) -> None:
    """Bound an objective by the covering relaxation, or prove that no layout is valid.

    Args:
        level: Gives the cuts, and the values at which the earlier ranks are held.
        objective: The level's own, or that of a later rank. It must be `in_relaxation`.
    """
    incumbent = level.incumbent
    covering = CoveringLp(level.residual)
    covering.add_cuts(level.cuts)
    covering.minimise(objective)
    outcome = covering.solve(level.clock)
    if outcome == "infeasible" and level.seeking:
        incumbent.prove_infeasible()
    elif outcome == "solved":
        # A bound that rests on what is held says nothing of the ranks that are held.
        for rank in range(len(level.held), len(incumbent.objectives)):
            if incumbent.objectives[rank] == objective:
                incumbent.prove(rank, covering.lower_bound(objective), level.held)


def prove_quick_bounds(level: Level) -> None:
    """Prove what takes one linear program or a count, since that may end the level before any engine starts."""
    problem, objective = level.problem, level.objective
    if objective.in_relaxation:
        prove_by_cuts(level, objective)
    if level.seeking:
        allowed = level.ceilings.most_displaced
        if allowed is not None and least_displaced(problem) > allowed:
            level.incumbent.prove_infeasible()
    elif objective.counts_displaced:
        clock = level.clock.share(level.params.schedule.trade_off_share)
        displaced = displaced_within(problem, level.ceilings, least_displaced(problem), clock)
        level.incumbent.prove(level.rank, bound_on_sum(problem, objective, displaced, clock), level.held)


def prove_by_assignment(level: Level) -> Engine:
    """Add the assignment relaxation's cut to a level's, and bound its objective again."""
    clock = _share_of(level.clock, level.params.column_generation.cut_share)
    if cut := (yield from AssignmentLp(level.residual, level.objective).proved_cut(clock)):
        level.cuts = Cuts.stack([level.cuts, cut])
        prove_by_cuts(level, level.objective)


def later_bounds_engine(level: Level) -> Engine:
    """Give the later ranks a bound now, in case no time is left for them."""
    for rank, objective in enumerate(level.incumbent.objectives):
        is_open = rank > level.rank and objective.can_vary(level.problem) and not level.incumbent.proved(rank)
        if is_open and objective.in_relaxation:
            prove_by_cuts(level, objective)
            yield


def suits_column_generation(level: Level) -> bool:
    """Return whether columns can lower a level's objective, in a master of workable size."""
    return level.objective.suits_columns and suits_patterns(level.residual, level.params.column_generation.master)


def _share_of(clock: Clock, share: float) -> Clock:
    return clock.part(share * clock.left)


def _free_to_repack(level: Level) -> bool:
    """Columns know nothing of where replicas run, so they are of use only if few must be left where they are."""
    allowed = level.ceilings.most_displaced
    if allowed is None:
        return True
    found = anchors(level.problem)
    at_stake = int(np.count_nonzero(found.viable & ~level.residual.staying))
    return allowed - found.forced_moves >= level.params.column_generation.dive.least_free_share * at_stake


def _rounded_solutions(level: Level, generator: ColumnGenerator, random: np.random.Generator) -> Engine:
    """Dive again and again, each time in another order, and leave each result for the local search."""
    clock, params = level.clock, level.params.column_generation
    noise = params.dive.least_noise
    while machines := (yield from Dive(generator, random, noise, params.dive).run(_share_of(clock, params.dive_share))):
        classes = np.array([pattern.machine_class for pattern in machines])
        level.pattern_solutions.append(PatternSolution(classes, [pattern.column for pattern in machines]))
        level.pattern_solutions_made += 1
        noise = random.uniform(params.dive.least_noise, params.dive.most_noise)
        yield from generator.converge(_share_of(clock, params.converge_share), params.later_patience)
        found = level.incumbent.solution
        if found and not level.seeking and generator.master.value > found.objectives[level.rank]:
            # The other engines have already beaten anything that these columns could round to.
            return


def patterns_engine(level: Level) -> Engine:
    """Solve the master by column generation, prove a lower bound from its dual prices, and then round it by diving."""
    clock, params, random = level.clock, level.params.column_generation, level.random()
    master = RestrictedMaster(level.residual, level.objective, params.master)
    if not master.start(level.cuts, clock):
        return
    generator = ColumnGenerator(master, random, params.pricing)
    yield from generator.converge(_share_of(clock, params.converge_share), params.first_patience)
    if not master.solve(clock):
        return
    if master.above_covering and (cut := generator.proved_cut(_share_of(clock, params.cut_share))):
        level.cuts = Cuts.stack([level.cuts, cut])
        prove_by_cuts(level, level.objective)
    yield
    if master.above_covering and suits_assignment_lp(level.residual):
        yield from prove_by_assignment(level)
    if _free_to_repack(level):
        yield from _rounded_solutions(level, generator, random)
