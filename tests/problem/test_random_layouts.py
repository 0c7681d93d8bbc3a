"""The audit and the verifier share no rule code, so their agreement on random layouts checks both."""

import random
from functools import partial

import numpy as np
import pytest

from fleetplan import verify
from fleetplan.problem.audit import audit
from fleetplan.problem.devices import UNASSIGNED
from fleetplan.problem.layout import as_columns, settle
from fleetplan.problem.naming import end_state
from fleetplan.problem.problem import compile_fleet
from fleetplan.verifier import measure_goals
from support.random_fleets import random_fleet, random_trade_off_fleet


def random_layout(problem, dice):
    offers = range(problem.declared, len(problem.candidates))
    hosts = [*range(problem.declared), *dice.choices(offers, k=dice.randint(0, 2) if offers else 0)]
    replicas = [
        (workload, dice.randrange(len(hosts)), UNASSIGNED)
        for workload, each in enumerate(problem.workloads)
        if not each.daemon
        for _ in range(dice.randint(each.low, each.high))
    ]
    layout = settle(problem, np.array(hosts), *as_columns(replicas))
    if len(users := np.flatnonzero(layout.devices)) and dice.random() < 0.3:
        layout.devices[dice.choice(users)] = dice.randint(1, 4)
    return layout


FLEETS = {
    "plain": random_fleet,
    "purchases": partial(random_fleet, purchases=True),
    "extensions": partial(random_fleet, extensions=True),
    "trade-offs": partial(random_trade_off_fleet, purchases=True),
}


@pytest.mark.parametrize("fleet_for", FLEETS.values(), ids=FLEETS)
def test_the_audit_and_the_verifier_agree(fleet_for):
    valid = 0
    for seed in range(120):
        fleet, dice = fleet_for(seed), random.Random(seed)
        problem = compile_fleet(fleet)
        for _ in range(6):
            layout = random_layout(problem, dice)
            broken, goals = audit(problem, layout)
            plan = end_state(problem, layout)
            rules = {violation.rule for violation in verify(fleet, plan)}
            assert broken.rule in rules if broken else not rules, seed
            if not broken:
                valid += 1
                assert dict(goals).items() <= measure_goals(fleet, plan).items(), seed
    assert valid > 80
