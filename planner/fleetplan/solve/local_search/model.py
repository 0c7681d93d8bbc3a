"""A problem as the compiled core sees it: sizes, rules, and each objective as a sum of search terms."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from fleetplan import _core
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import sum_by
from fleetplan.problem.goals.objective import Objective, objectives_of
from fleetplan.problem.goals.search_terms import NO_ROW, AssignmentCost, SearchTerms
from fleetplan.problem.placement.net_room import less_daemons
from fleetplan.problem.primitives import Floats, Ints, Transient
from fleetplan.problem.problem import Problem
from fleetplan.problem.running import holders
from fleetplan.problem.tallies import OUTSIDE
from fleetplan.solve.local_search.rule_set import CoreRules
from fleetplan.solve.presolve.sizes import sizes


class SearchModel(NamedTuple):
    """What no choice of machines changes. Every search of a problem shares it.

    Attributes:
        core: The compiled model.
        objectives: Those that it prices, in its order: ranks first, and then others that have a ceiling.
        spare: By candidate: its room for arrivals in each transient resource. Those follow the resources of `Sizes`.
        daemons: The daemons that a rule counts or that use GPUs. The others only leave less room.
    """

    core: _core.Model
    objectives: tuple[Objective, ...]
    spare: Ints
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


def _priced_rows(costs: Floats | None) -> list[tuple[int, float]]:
    return [] if costs is None else [(row, costs[row]) for row in np.flatnonzero(costs).tolist()]


def _with_keyless_costs(problem: Problem, terms: SearchTerms) -> SearchTerms:
    """Under a soft rule, each replica on a machine that lacks the key is one of excess. That needs no counting."""
    tallies = problem.tallies
    by_key: dict[str, Floats] = defaultdict(lambda: np.zeros(len(problem.workloads)))
    for row, cost in _priced_rows(terms.spread_excess):
        spread = tallies.spreads[row].rule
        by_key[spread.over][spread.workload] += cost
    for row, cost in _priced_rows(terms.crowding):
        separation = tallies.soft_separations[row]
        by_key[separation.rule.over][list(tallies.all[separation.own].members)] += cost
    for key, by_workload in by_key.items():
        lacks_key = problem.tallies.scope(key).of_candidate == OUTSIDE
        if lacks_key.any():
            costs, row_of = np.unique(by_workload, return_inverse=True)
            keyless = AssignmentCost(np.where(by_workload > 0, row_of, NO_ROW), np.outer(costs, lacks_key))
            terms = replace(terms, assignment=terms.assignment + keyless if terms.assignment else keyless)
    return terms


def _soft_rule_costs(terms: SearchTerms, rules: CoreRules) -> Iterator[tuple[int, float]]:
    for row, cost in _priced_rows(terms.spread_excess):
        yield from ((rule, cost) for rule in rules.of_spread[row])
    for row, cost in _priced_rows(terms.crowding):
        yield rules.of_separation[row], cost
    for over, wanted, cost in terms.domain_shortfalls:
        for workload in np.flatnonzero(wanted).tolist():
            tally = rules.tally_of(workload, over)
            yield rules.rule_set.add_spread(tally, min_domains=int(wanted[workload]), soft=True), cost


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
    for rule, cost in _soft_rule_costs(terms, rules):
        objective.add_excess(rule, cost)
    for overuse in terms.overuses:
        # A threshold is net of daemons already.
        objective.add_overuse(np.where(problem.is_daemon, 0, overuse.demand), overuse.threshold, overuse.cost)
    for first, second, over, cost in terms.localities:
        objective.add_locality(rules.tally_of(first, over), rules.tally_of(second, over), cost)
    return objective


def _priced_objectives(problem: Problem) -> tuple[Objective, ...]:
    """Return the objectives that shifting a replica can change. The engines see to those that follow the machines."""
    every = dict.fromkeys((*objectives_of(problem), *map(Objective.of, problem.ceilings)))
    return tuple(each for each in every if each.can_vary(problem) and terms_of(problem, each).prices_replicas)


def _spare(problem: Problem, rule: Transient) -> Ints:
    """The core lets a replica at home take nothing. One that is outdated does arrive, so room is kept for it."""
    spare = less_daemons(problem, rule.spare, rule.demand)
    renewed = sum_by(problem.running_machine, rule.demand[problem.running_workload], len(spare))
    for machine, counts in holders(problem.fleet).items():
        renewed[machine] -= sum(rule.demand[workload] * count for workload, count in counts.items())
    kept: Ints = spare - np.minimum(renewed, spare).clip(0)
    return kept


@per_object
def search_model(problem: Problem) -> SearchModel:
    """Compile a problem for the local search."""
    size, rules, objectives = sizes(problem), CoreRules(problem), _priced_objectives(problem)
    terms = [_with_keyless_costs(problem, terms_of(problem, objective)) for objective in objectives]
    core_objectives = [_core_objective(problem, each, rules) for each in terms]
    transients = [rule for rule in problem.all(Transient) if rule.resource in size.names]
    columns = [*range(len(size.names)), *(size.names.index(rule.resource) for rule in transients)]
    spare = np.column_stack([size.room[:, :0], *(_spare(problem, rule) for rule in transients)])
    core = _core.Model(
        typical_demand=size.typical[columns],
        transient=np.arange(len(columns)) >= len(size.names),
        demand=size.demand[:, columns],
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
    return SearchModel(core, objectives, spare, daemons)
