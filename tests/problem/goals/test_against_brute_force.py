"""Every goal, rule and bound, on tiny fleets that use them all, against each valid end state."""

import random
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import islice

import pytest

from fleetplan.problem.goals.ceilings import Ceilings
from fleetplan.problem.goals.objective import Objective
from fleetplan.problem.goals.registry import GOALS
from fleetplan.problem.goals.risk_report import describe_risks
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.bounds.covering_lp import CoveringLp
from fleetplan.solve.bounds.cuts import volume_cuts
from fleetplan.solve.bounds.evictions import least_displaced
from fleetplan.solve.bounds.infeasibility.shortage import find_shortage
from fleetplan.solve.bounds.trade_offs import bound_on_sum, displaced_within
from fleetplan.solve.clock import Clock
from fleetplan.solve.cpsat.large_neighbourhood import large_neighbourhood_engine
from fleetplan.solve.cpsat.proof import prove_whole
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.level import Level
from fleetplan.solve.portfolio.search import search
from fleetplan.solve.presolve.residual import residual
from fleetplan.verifier import measure_goals
from support.brute_force import rank_values, valid_end_states
from support.optima import assert_no_false_bound, assert_sound
from support.random_fleets import random_trade_off_fleet

SEEDS, SURVIVING = range(80), range(70, 80)


@cache
def every_outcome(seed):
    """Return a tiny fleet, and the goals of each of its valid end states."""
    fleet = random_trade_off_fleet(seed, purchases=seed % 3 == 0 and seed not in SURVIVING, survive=seed in SURVIVING)
    return fleet, [measure_goals(fleet, plan) for plan in valid_end_states(fleet)]


def solved(fleet):
    incumbent = Incumbent(compile_fleet(fleet), Clock(300))
    prove_whole(incumbent, incumbent.clock, 20_000, 0, 1)
    assert incumbent.finished
    return incumbent


@pytest.mark.parametrize("seed", SEEDS)
def test_the_exact_model_finds_and_proves_the_best(seed):
    fleet, outcomes = every_outcome(seed)
    incumbent = solved(fleet)
    assert incumbent.infeasible == (not outcomes)
    if outcomes:
        best, found = min(rank_values(fleet, goals) for goals in outcomes), incumbent.solution
        assert_sound(fleet, incumbent)
        assert found.objectives == best
        assert_no_false_bound(incumbent, best)
        assert not find_shortage(incumbent.problem)
        assert len(describe_risks(incumbent.problem, found.layout)) == found.goals["risk"]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_bound_is_above_an_end_state_within_its_ceiling(seed):
    fleet, outcomes = every_outcome(seed)
    for held_goal in ("risk", "moves", "overload") if outcomes else ():
        problem, first = compile_fleet(fleet).derive(goals=[held_goal, *GOALS]), Objective.of(held_goal)
        for most in sorted({first.value(goals) for goals in outcomes})[:3]:
            within = [goals for goals in outcomes if first.value(goals) <= most]
            left = residual(problem, (most,))
            for objective in map(Objective.of, GOALS):
                least, case = min(map(objective.value, within)), (held_goal, most, str(objective))
                assert objective.simple_bound(problem, Ceilings(problem, (most,)).staying) <= least, case
                assert objective.round_up(problem, least) == least, case
                assert objective.can_vary(problem) or len(set(map(objective.value, outcomes))) == 1, case
                if objective.in_relaxation:
                    covering = CoveringLp(left)
                    covering.add_cuts(volume_cuts(left))
                    covering.minimise(objective)
                    assert covering.solve(Clock(60)) == "solved", case
                    assert covering.lower_bound(objective) <= least, case


@pytest.mark.parametrize("seed", SEEDS)
def test_no_end_state_trades_moves_for_a_goal_better_than_the_bound(seed):
    fleet, outcomes = every_outcome(seed)
    moves = Objective.of("moves")
    for name in ("preferences", "overload", "traffic", "cost") if outcomes else ():
        problem, goal = compile_fleet(fleet).derive(goals=[name]), Objective.of(name)
        least, best = least_displaced(problem), min(map(goal.value, outcomes))
        displaced = displaced_within(problem, Ceilings(problem, (best,)), least, Clock(60))
        assert bound_on_sum(problem, moves, displaced, Clock(60)) <= min(
            goals["moves"] for goals in outcomes if goals[name] == best
        )
        both = Objective.of({name: 3, "moves": 1})
        assert bound_on_sum(problem, both, least, Clock(60)) <= min(map(both.value, outcomes))


def best_within_tolerance(fleet, outcomes):
    shares = {goal: Fraction(share) for goal, share in fleet.policy.tolerance.items()}
    tolerant = []
    for position, rank in enumerate(fleet.policy.ranks):
        values = [rank_values(fleet, goals)[position] for goals in outcomes]
        slack = min(values) * sum(shares.get(goal, 0) for goal in rank)
        outcomes = [goals for goals, value in zip(outcomes, values, strict=True) if value <= min(values) + abs(slack)]
        tolerant += [position] * bool(shares.keys() & rank.keys())
    return min((rank_values(fleet, goals) for goals in outcomes), key=lambda values: [values[at] for at in tolerant])


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_later_ranks_spend_a_tolerance_and_no_more(seed):
    (fleet, outcomes), dice = every_outcome(seed), random.Random(seed)
    goals = dice.sample(["cost", "machines", "moves", "overload", "replicas", "traffic"], 4)
    tolerance = {goal: Decimal(dice.choice(["0.2", "0.5", "1"])) for goal in goals[:3]}
    fleet = fleet.replace(policy=fleet.policy.replace(goals=goals, tolerance=tolerance))
    if outcomes:
        assert rank_values(fleet, solved(fleet).solution.goals) == best_within_tolerance(fleet, outcomes)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_a_region_offers_only_what_keeps_every_rule_and_is_no_worse(seed, monkeypatch):
    fleet, outcomes = every_outcome(seed)
    if not outcomes or fleet.policy.survive:
        return
    incumbent = solved(fleet)
    offered, best = [], incumbent.solution
    monkeypatch.setattr(incumbent, "offer", lambda layout: offered.append(incumbent.judge(layout)))
    tuning = Level(incumbent, 0, incumbent.clock, seed).params
    tuning = replace(tuning, neighbourhood=replace(tuning.neighbourhood, most_lifted=2))
    level = Level(incumbent, len(best.objectives) - 1, Clock(300), seed, tuning)
    list(islice(large_neighbourhood_engine(level), 3))
    assert [found and found.objectives for found in offered] == [best.objectives] * 3


@pytest.mark.parametrize("seed", range(10))
def test_the_other_engines_keep_every_rule_and_prove_nothing_false(seed):
    fleet = random_trade_off_fleet(seed, purchases=seed % 2 == 0, medium=True)
    incumbent = search(compile_fleet(fleet), Clock(0.15, repeatable=True), exact=False)
    if incumbent.solution:
        assert_sound(fleet, incumbent)
        assert_no_false_bound(incumbent, incumbent.solution.objectives)


def test_these_fleets_put_each_goal_to_the_test():
    varying = Counter(
        goal for seed in SEEDS for goal in GOALS if len({goals[goal] for goals in every_outcome(seed)[1]}) > 1
    )
    assert min(varying[goal] for goal in GOALS) >= 5
