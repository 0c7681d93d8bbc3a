"""Minimality where a fleet file cannot drop one rule alone: filters that also shape a spread or a daemon, and ports."""

from itertools import combinations_with_replacement, product

import numpy as np

from fleetplan import apply_remedy, verify
from fleetplan.explainer.conflict import find_conflict
from fleetplan.explainer.remedies import find_remedies
from fleetplan.problem.audit import audit
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import as_columns, settle
from fleetplan.problem.naming import end_state
from fleetplan.problem.primitives import written_rule
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.problem.subsets import in_force
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.search import search
from support.random_fleets import random_fleet, random_trade_off_fleet

# Each of these fleets has a conflict with one of the rules below.
SEEDS = (2, 16, 42, 45, 46, 50, 88, 118)
FLEET_RULES = {"pools", "quotas", "down", "arch", "transient", "colocate_with"}


def some_layout_is_valid(whole, rules):
    problem = Problem(whole.fleet, in_force(whole, rules)[0], ())
    machines = range(problem.declared)
    choices = [
        [homes for count in range(low, high + 1) for homes in combinations_with_replacement(machines, count)]
        for low, high in zip(problem.low, problem.high, strict=True)
    ]
    for choice in product(*choices):
        replicas = [(workload, home, UNASSIGNED) for workload, homes in enumerate(choice) for home in homes]
        if not audit(problem, settle(problem, np.array(machines), *as_columns(replicas))).broken:
            return True
    return False


def test_conflicts_with_spreads_daemons_and_ports_need_every_rule():
    checked = 0
    for seed in range(200, 290):
        problem = compile_fleet(random_fleet(seed, extensions=seed % 2 == 0))
        shaped = problem.daemons or problem.tallies.spreads
        if not shaped or problem.devices or not search(Problem(problem.fleet, goals=()), Clock(60)).infeasible:
            continue
        conflict = find_conflict(problem, Clock(300), proved=True)
        units = set(map(written_rule, conflict.rules))
        if any(source.rule in ("spread", "host_ports") or source.key == "agent" for source, _ in units):
            checked += 1
            assert conflict.minimal and not some_layout_is_valid(problem, conflict.rules), seed
            for unit in units:
                assert some_layout_is_valid(problem, [rule for rule in conflict.rules if written_rule(rule) != unit]), (
                    seed
                )
    assert checked >= 5


def test_conflicts_under_pools_quotas_gangs_and_health_need_every_rule_and_their_remedies_work():
    named = set()
    for seed in SEEDS:
        fleet = random_trade_off_fleet(seed)
        problem = Problem(compile_fleet(fleet).fleet, goals=())
        assert search(problem, Clock(60)).infeasible, seed
        conflict = find_conflict(problem, Clock(300), proved=True)
        units = set(map(written_rule, conflict.rules))
        named |= {source.rule for source, _ in units}
        assert conflict.minimal and not some_layout_is_valid(problem, conflict.rules), seed
        for unit in units:
            assert some_layout_is_valid(problem, [rule for rule in conflict.rules if written_rule(rule) != unit]), seed
        for remedy in find_remedies(problem, conflict, Clock(300), seed=0, most=2):
            changed = apply_remedy(fleet, remedy)
            solved = Problem(compile_fleet(changed).fleet, goals=())
            assert not verify(changed, end_state(solved, search(solved, Clock(60)).solution.layout)), seed
    assert named >= FLEET_RULES
