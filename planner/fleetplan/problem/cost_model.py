"""The bill as linear terms, for CP-SAT and for the linear programs alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from fleetplan.problem.pricing import Pricing, spend_cover

# A solver's variable or linear expression, or a plain number.
Term = Any


class CostModel(NamedTuple):
    """Minimised, `fixed` plus the terms is the bill, in `unit`s of money."""

    terms: list[tuple[Any, Term]]
    fixed: Any
    commit: list[Term]


def common_unit(amounts: Iterable[Fraction]) -> Fraction:
    """Return the largest amount of which each is a whole multiple."""
    distinct = {amount for amount in amounts if amount}
    denominator = math.lcm(*(amount.denominator for amount in distinct))
    return Fraction(math.gcd(*(int(amount * denominator) for amount in distinct)) or 1, denominator)


def money_unit(pricing: Pricing, tariffs: Iterable[int]) -> Fraction:
    """Return an amount of which every bill for machines of these tariffs is a whole multiple."""
    amounts = [pricing.tariffs[tariff].price for tariff in tariffs]
    amounts += [Fraction(deal.price) for deal in pricing.reservations]
    return common_unit(
        [*amounts, *(part for deal in pricing.spends for part in (Fraction(deal.spend), spend_cover(deal)))]
    )


def next_bill(pricing: Pricing, floor: Fraction) -> Fraction:
    """Raise a floor on cost to the next amount that a bill could come to."""
    unit = money_unit(pricing, range(len(pricing.tariffs)))
    return unit * math.ceil(floor / unit)


def model_cost(
    pricing: Pricing,
    machines: Mapping[int, tuple[Term, int]],
    in_units: Callable[[Fraction], Any],
    variable: Callable[[Any, Any], Term],
    require: Callable[[Any], object],
) -> CostModel:
    """Model the bill, given by tariff how many machines are on and how many could be.

    `in_units` turns money into the solver's numbers, and `variable` takes a lower and an upper bound.
    """
    terms: list[tuple[Any, Term]] = []
    covered: dict[int, list[Term]] = defaultdict(list)
    commit = []
    for deal, tariffs in zip(pricing.reservations, pricing.reservable, strict=True):
        commit.append(variable(*deal.span))
        terms.append((in_units(Fraction(deal.price)), commit[-1]))
        uses = {tariff: variable(0, machines[tariff][1]) for tariff in tariffs if tariff in machines}
        require(sum(uses.values()) <= commit[-1])
        for tariff, use in uses.items():
            covered[tariff].append(use)
    owed: dict[str | None, list[tuple[Any, Term]]] = defaultdict(list)
    most: dict[str | None, Any] = defaultdict(int)
    for tariff, (on, possible) in machines.items():
        price, pool = in_units(pricing.tariffs[tariff].price), pricing.spend_pool(tariff)
        if tariff in covered:
            require(sum(covered[tariff]) <= on)
        owed[pool] += [(price, on), *((-price, use) for use in covered.get(tariff, ()))]
        most[pool] += price * possible
    terms += owed.pop(None, [])
    for provider, listed in owed.items():
        cover = sum((spend_cover(deal) for deal in pricing.spends if deal.provider == provider), Fraction(0))
        beyond = variable(0, most[provider])
        require(beyond >= sum(price * count for price, count in listed) + in_units(-cover))
        terms.append((1, beyond))
    return CostModel(terms, in_units(sum((Fraction(deal.spend) for deal in pricing.spends), Fraction(0))), commit)
