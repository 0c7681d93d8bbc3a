"""The bill as linear terms, for CP-SAT and for the linear programs alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from fleetplan.problem.pricing import Pricing, spend_cover

# A solver's variable or linear expression, or a plain number.
Term = Any
# Money in a solver's numbers: whole units for CP-SAT, and floats for a linear program.
Money = Any
# Beyond this a whole-number objective is no longer exact in a solver's floats.
_LARGEST_OBJECTIVE = 2**50


class MachinesOn(NamedTuple):
    """How many machines of one tariff are on, with bounds on that."""

    number: Term
    most: int
    least: int = 0


class Charge(NamedTuple):
    """One line of the bill: `rate` times a `quantity` that lies between `least` and `most`."""

    rate: Money
    quantity: Term
    most: Any
    least: int = 0


class CostModel(NamedTuple):
    """Minimised, `fixed` plus the charges is the bill. `commit` has the count of each reservation."""

    charges: list[Charge]
    fixed: Money
    commit: list[Term]


def common_unit(amounts: Iterable[Fraction]) -> Fraction:
    """Return the largest amount of which each is a whole multiple."""
    distinct = set(amounts)
    denominator = math.lcm(*(amount.denominator for amount in distinct))
    numerator = math.gcd(*(int(amount * denominator) for amount in distinct))
    return Fraction(numerator or 1, denominator)


def workable_unit(unit: Fraction, largest: Fraction) -> Fraction:
    """Return `unit`, or a coarser one if an objective as high as `largest` would count too many of them."""
    return max(unit, largest / _LARGEST_OBJECTIVE)


def money_unit(pricing: Pricing, tariffs: Iterable[int]) -> Fraction:
    """Return an amount of which every bill for machines of these tariffs is a whole multiple."""
    amounts = [pricing.tariffs[tariff].price for tariff in tariffs]
    amounts += [Fraction(deal.price) for deal in pricing.reservations]
    for deal in pricing.spends:
        amounts += [Fraction(deal.spend), spend_cover(deal)]
    return common_unit(amounts)


def model_cost(
    pricing: Pricing,
    machines: Mapping[int, MachinesOn],
    in_units: Callable[[Fraction], Money],
    variable: Callable[[Any, Any], Term],
    require: Callable[[Any], object],
) -> CostModel:
    """Model the bill: reservations first, then spend commitments, and the rest at list price.

    Args:
        pricing: The tariffs and commitments.
        machines: By tariff, the machines that are on.
        in_units: Turns money into the solver's numbers.
        variable: Makes a variable from a lower and an upper bound.
        require: Adds a constraint.
    """
    charges: list[Charge] = []
    commit = []
    reserved: dict[int, list[Term]] = defaultdict(list)
    for deal, tariffs in zip(pricing.reservations, pricing.reservable, strict=True):
        least, most = deal.span
        count = variable(least, most)
        commit.append(count)
        charges.append(Charge(in_units(Fraction(deal.price)), count, most))
        uses = {tariff: variable(0, machines[tariff].most) for tariff in tariffs if tariff in machines}
        require(sum(uses.values()) <= count)
        for tariff, use in uses.items():
            reserved[tariff].append(use)

    # By the provider whose spend commitments may cover it, or None: what is owed at list price, and its most.
    owed: dict[str | None, list[Charge]] = defaultdict(list)
    most_owed: dict[str | None, Money] = defaultdict(int)
    for tariff, on in machines.items():
        price, pool = in_units(pricing.tariffs[tariff].price), pricing.spend_pool(tariff)
        owed[pool].append(Charge(price, on.number, on.most, on.least))
        most_owed[pool] += price * on.most
        if tariff in reserved:
            require(sum(reserved[tariff]) <= on.number)
            owed[pool] += [Charge(-price, use, on.most) for use in reserved[tariff]]
    charges += owed.pop(None, [])

    for provider, listed in owed.items():
        uncovered = variable(0, most_owed[provider])
        list_total = sum(charge.rate * charge.quantity for charge in listed)
        require(uncovered >= list_total + in_units(-pricing.cover(provider)))
        charges.append(Charge(1, uncovered, most_owed[provider]))
    return CostModel(charges, in_units(pricing.committed_spend), commit)
