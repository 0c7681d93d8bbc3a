"""On tiny seeded forecasts, the commitments that are chosen cost what the best of all choices costs."""

import math
import random
from functools import cache
from itertools import product

import pytest

from fleetplan.operations.forecast.forecast import forecast
from fleetplan_models.fleet import Fleet

MONTHS, TERM, MOST = 3, 2, 3
# By type: the replicas that it holds, and its price.
TYPES = {"one": (1, 1.0), "two": (2, 2.4)}


class Case:
    """One workload by day and night, and two commitments: a reservation, and spend on the type `one`."""

    def __init__(self, seed):
        dice = random.Random(seed)
        self.day = [dice.randint(1, 5) for _ in range(MONTHS)]
        self.night = dice.randint(0, 2)
        self.reserved = dice.choice(list(TYPES))
        self.price = round(TYPES[self.reserved][1] * dice.choice((0.35, 0.55, 0.75)), 4)
        self.discount = dice.choice((0.2, 0.5))

    def fleet(self):
        types = [
            {"name": name, "provider": "p", "price": price, "allocatable": {"cpu": size}}
            for name, (size, price) in TYPES.items()
        ]
        spend = {"min": 0, "max": round(MOST * (1 - self.discount), 4)}
        commitments = [
            {
                "instance_type": self.reserved,
                "count": {"min": 0, "max": MOST},
                "price": self.price,
                "term_months": TERM,
            },
            {"provider": "p", "types": ["one"], "spend": spend, "discount": self.discount, "term_months": TERM},
        ]
        web = {"name": "web", "requests": {"cpu": 1}, "max_per_machine": "any"}
        return Fleet.model_validate(
            {
                "instance_types": types,
                "commitments": commitments,
                "workloads": [web],
                "policy": {"goals": ["cost", "risk"]},
            }
        )

    def outlook(self):
        def to(count):
            return [{"scale_replicas": {"name": "web", "to": count}}]

        return {
            "months": MONTHS,
            "events": [
                {"name": "demand", "month": month, "edits": to(count)} for month, count in enumerate(self.day, 1)
            ],
            "profiles": [{"name": "day", "hours": 18}, {"name": "night", "hours": 6, "edits": to(self.night)}],
        }

    def hour(self, replicas, reserved, covered):
        def bill(twos):
            on = {"one": max(0, replicas - 2 * twos), "two": twos}
            on[self.reserved] = max(0, on[self.reserved] - reserved)
            return max(0, on["one"] - covered) + on["two"] * TYPES["two"][1]

        return (
            reserved * self.price + covered * (1 - self.discount) + min(map(bill, range(math.ceil(replicas / 2) + 1)))
        )

    def judged(self, reservations, covers):
        """Return the total of some purchases by month, and the same with the month that their terms may outlast."""

        @cache
        def month_cost(day, reserved, covered):
            return 730 * (0.75 * self.hour(day, reserved, covered) + 0.25 * self.hour(self.night, reserved, covered))

        held = [
            [sum(made[max(0, month - TERM + 1) : month + 1]) for made in (reservations, covers)]
            for month in range(MONTHS + 1)
        ]
        if max(map(max, held)) > MOST + 1e-4:
            return math.inf, math.inf
        total = sum(month_cost(day, *amounts) for day, amounts in zip(self.day, held, strict=False))
        renewals = product(*({amount, *range(math.ceil(amount - 1e-4), MOST + 1)} for amount in held[-1]))
        return total, total + min(month_cost(self.day[-1], *amounts) for amounts in renewals)


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_matches_brute_force(seed, here):
    case = Case(seed)
    plans = list(product(range(MOST + 1), repeat=MONTHS))
    every = [case.judged(reservations, covers) for reservations, covers in product(plans, plans)]
    found = forecast(case.fleet(), case.outlook(), repeatable=True)
    made = [[0] * MONTHS, [0] * MONTHS]
    for step in found.commit:
        made[step.commitment][step.month - 1] = step.amount / (1 - case.discount) if step.commitment else step.amount
    total, judged = case.judged(*made)
    assert float(found.total) == pytest.approx(total, abs=0.01)
    assert judged == pytest.approx(min(whole for _, whole in every), abs=0.01)
    assert float(found.bound) <= min(within for within, _ in every) + 0.01
