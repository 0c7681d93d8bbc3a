"""A problem as the compiled core sees it: sizes, rules, and each objective as a sum of search terms."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fleetplan import _core
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.goals.objective import Objective, objectives_of
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost, DomainShortfall, SearchTerms
from fleetplan.problem.placement.caps import machine_caps
from fleetplan.problem.primitives import Floats
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.local_search.rule_set import CoreRules
from fleetplan.solve.presolve.ranges import zone_ranges
from fleetplan.solve.presolve.sizes import sizes


class SearchModel(NamedTuple):
    """What no choice of machines changes. Every search of a problem shares it.

    Attributes:
        core: The compiled model.
        objectives: Those that it prices, in its order: ranks first, and then others that have a ceiling.
        daemons: The daemons that a rule counts or that use GPUs. The others only leave less room.
    """

    core: _core.Model
    objectives: tuple[Objective, ...]
    daemons: list[int]


@per_object
def _known_terms(problem: Problem) -> dict[Objective, SearchTerms]:
    return {}


def terms_of(problem: Problem, objective: Objective) -> SearchTerms:
    """Return an objective's search terms, which are worked out once for each problem."""
    known = _known_terms(problem)
    if objective not in known:
        known[objective] = objective.search_terms(problem)
    return known[objective]


def assignment_cost(problem: Problem, objectives: Iterable[Objective]) -> AssignmentCost | None:
    """Return what a replica costs on each candidate in some objectives together, if any has such a cost."""
    costs = [cost for objective in objectives if (cost := terms_of(problem, objective).assignment)]
    return reduce(add, costs) if costs else None


def _with_keyless_costs(problem: Problem, terms: SearchTerms) -> SearchTerms:
    """Under a soft spread, each replica on a machine that lacks the key is one of excess. That needs no counting."""
    if terms.spread_excess is None:
        return terms
    by_key: dict[str, Floats] = defaultdict(lambda: np.zeros(len(problem.workloads)))
    for row in np.flatnonzero(terms.spread_excess).tolist():
        rule = problem.tallies.spreads[row].rule
        by_key[rule.over][rule.workload] += terms.spread_excess[row]
    for key, by_workload in by_key.items():
        lacks_key = problem.tallies.scope(key).of_candidate == OUTSIDE
        if lacks_key.any():
            costs, row_of = np.unique(by_workload, return_inverse=True)
            keyless = AssignmentCost(np.where(by_workload > 0, row_of, NO_ROW), np.outer(costs, lacks_key))
            terms = replace(terms, assignment=terms.assignment + keyless if terms.assignment else keyless)
    return terms


def _may_fall_short(problem: Problem, shortfall: DomainShortfall) -> list[int]:
    """Return the workloads whose hard rules do not already give them the domains that they want."""
    scope = problem.tallies.scope(shortfall.over)
    if scope.per_machine:
        sure = -(-problem.low // np.maximum(1, machine_caps(problem)))
    else:
        sure = np.count_nonzero(zone_ranges(problem, scope)[0][:, : len(scope.names)], axis=1)
        if (scope.of_candidate != OUTSIDE).all():
            sure = np.maximum(sure, np.minimum(1, problem.low))
    workloads: list[int] = np.flatnonzero(sure < shortfall.wanted).tolist()
    return workloads


def _set_plain_costs(objective: _core.Objective, terms: SearchTerms) -> None:
    lists = (
        (objective.set_away, terms.away),
        (objective.set_left_out, terms.left_out),
        (objective.set_machine, terms.machine),
    )
    for set_list, costs in lists:
        if costs is not None:
            set_list(costs)
    for set_table, table in ((objective.set_assignment, terms.assignment), (objective.set_arrival, terms.arrival)):
        if table:
            set_table(table.row, table.cost)


def _core_objective(problem: Problem, terms: SearchTerms, rules: CoreRules) -> _core.Objective:
    objective = _core.Objective()
    _set_plain_costs(objective, terms)
    if terms.spread_excess is not None:
        for row in np.flatnonzero(terms.spread_excess).tolist():
            objective.add_excess(rules.of_spread[row], terms.spread_excess[row])
    for shortfall in terms.domain_shortfalls:
        for workload in _may_fall_short(problem, shortfall):
            tally, wanted = rules.tally_of(workload, shortfall.over), int(shortfall.wanted[workload])
            objective.add_excess(rules.rule_set.add_spread(tally, min_domains=wanted, soft=True), shortfall.cost)
    for overuse in terms.overuses:
        objective.add_overuse(overuse.demand, overuse.threshold, overuse.cost)
    for first, second, over, cost in terms.localities:
        objective.add_locality(rules.tally_of(first, over), rules.tally_of(second, over), cost)
    return objective


def _priced_objectives(problem: Problem) -> tuple[Objective, ...]:
    """Return the objectives that shifting a replica can change. The engines see to those that follow the machines."""
    every = dict.fromkeys((*objectives_of(problem), *map(Objective.of, problem.ceilings)))
    return tuple(each for each in every if each.can_vary(problem) and terms_of(problem, each).prices_replicas)


@per_object
def search_model(problem: Problem) -> SearchModel:
    """Compile a problem for the local search."""
    size, rules, objectives = sizes(problem), CoreRules(problem), _priced_objectives(problem)
    terms = [_with_keyless_costs(problem, terms_of(problem, objective)) for objective in objectives]
    core_objectives = [_core_objective(problem, each, rules) for each in terms]
    core = _core.Model(
        typical_demand=size.typical,
        transient=np.zeros(len(size.names), dtype=np.bool_),
        demand=size.demand,
        profile=problem.profile,
        minimum=problem.low,
        gpu_need=problem.gpu_need,
        daemon=problem.is_daemon,
        gpus=problem.gpu_count,
        gpu_held=problem.gpu_held,
        access=problem.access.astype(np.uint8),
        rules=rules.rule_set,
        objectives=core_objectives,
    )
    daemons = [daemon for daemon in problem.daemons if rules.rule_set.counts(daemon) or problem.gpu_need[daemon]]
    return SearchModel(core, objectives, daemons)
