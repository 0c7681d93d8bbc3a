"""The bill as linear terms, for CP-SAT and for the linear programs alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from fleetplan.problem.pricing import Pricing, spend_covers_between
from fleetplan.problem.spend_flow import SpendPool

# A solver's variable or linear expression, or a plain number.
Term = Any
# Money in a solver's numbers: whole units for CP-SAT, and floats for a linear program.
Money = Any
# Beyond this a whole-number objective is no longer exact in a solver's floats.
_LARGEST_OBJECTIVE = 2**50
# Ratios of prices become whole coefficients, to this precision.
_WEIGHT_SCALE = 1000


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
    """Minimised, `fixed` plus the charges is the bill, or a lower bound on it where commitments' scopes cross.

    Attributes:
        charges: The lines of the bill.
        fixed: What the spend commitments cost at the least.
        commit: The count of each reservation.
        extra_cover: By spend commitment with a range, the list prices that it covers beyond its least.
    """

    charges: list[Charge]
    fixed: Money
    commit: list[Term]
    extra_cover: dict[int, Term]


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
    """Return an amount of which all prices and covers are whole multiples, for machines of these tariffs."""
    amounts = [pricing.tariffs[tariff].price for tariff in tariffs]
    for index, deal in enumerate(pricing.reservations):
        amounts += [deal.rate, *pricing.savings(index).values()]
    for spend in pricing.spends:
        amounts += [Fraction(spend.span[0]), *spend_covers_between(spend)]
    return common_unit(amounts)


def bill_unit(pricing: Pricing) -> Fraction | None:
    """Return an amount of which every bill is a whole multiple, if one is known."""
    if any(_is_uneven(pricing, index) for index in range(len(pricing.reservations))):
        return None
    unit = money_unit(pricing, range(len(pricing.tariffs)))
    discounted = (unit * (1 - Fraction(pricing.spends[index].discount)) for index in pricing.ranged_spends)
    return common_unit([unit, *discounted])


def _is_whole(pricing: Pricing, reservation: int) -> bool:
    """Whether a reservation only ever covers whole machines."""
    covered = pricing.reservable[reservation].keys()
    rivals = (sizes for sizes in pricing.reservable if sizes.keys() & covered)
    return all(size == 1 for sizes in rivals for size in sizes.values())


def _is_uneven(pricing: Pricing, reservation: int) -> bool:
    """Whether a reservation covers parts of machines whose prices are not in proportion to their sizes."""
    return not _is_whole(pricing, reservation) and len(set(pricing.savings(reservation).values())) > 1


class _BillModel:
    """Builds the bill's terms: reservations first, then spend commitments, and the rest at list price."""

    def __init__(
        self,
        pricing: Pricing,
        machines: Mapping[int, MachinesOn],
        in_units: Callable[[Fraction], Money],
        variable: Callable[[Any, Any], Term],
        require: Callable[[Any], object],
    ) -> None:
        self._pricing, self._machines = pricing, machines
        self._in_units, self._variable, self._require = in_units, variable, require
        self._prices = {tariff: in_units(pricing.tariffs[tariff].price) for tariff in machines}
        # By tariff: what reservations take off its list prices, in whole machines and in money.
        self._whole: dict[int, list[Term]] = defaultdict(list)
        self._parts: dict[int, list[Term]] = defaultdict(list)
        self.charges: list[Charge] = []
        self.extra_cover: dict[int, Term] = {}

    def reserve(self, reservation: int) -> Term:
        """Add a reservation, and return its count."""
        deal = self._pricing.reservations[reservation]
        count = self._variable(*deal.span)
        self.charges.append(Charge(self._in_units(deal.rate), count, deal.span[1]))
        savings = {
            tariff: saved for tariff, saved in self._pricing.savings(reservation).items() if tariff in self._prices
        }
        if savings and _is_whole(self._pricing, reservation):
            uses = {tariff: self._variable(0, self._machines[tariff].most) for tariff in savings}
            self._require(sum(uses.values()) <= count)
            for tariff, use in uses.items():
                self._whole[tariff].append(use)
        elif savings:
            self._reserve_parts(count, savings)
        return count

    def _reserve_parts(self, count: Term, savings: Mapping[int, Fraction]) -> None:
        covered = {tariff: self._variable(0, self._prices[tariff] * self._machines[tariff].most) for tariff in savings}
        best = max(savings.values())
        # Each rounding favours the reservation, so that the model stays a lower bound.
        cover = -self._in_units(-best) * count
        if len(set(savings.values())) == 1:
            self._require(sum(covered.values()) <= cover)
        else:
            weights = {tariff: math.floor(_WEIGHT_SCALE * best / saved) for tariff, saved in savings.items()}
            taken = sum(weights[tariff] * amount for tariff, amount in covered.items())
            self._require(taken <= _WEIGHT_SCALE * cover + sum(weights.values()) * self._whole_step())
        for tariff, amount in covered.items():
            self._parts[tariff].append(amount)

    def _whole_step(self) -> int:
        """Return what a solver of whole numbers must be allowed for rounding one amount up."""
        return 1 if isinstance(self._in_units(Fraction(0)), int) else 0

    def owed(self, tariff: int) -> list[Charge]:
        """Return what the machines of one tariff cost at list price, less what reservations cover."""
        price, on = self._prices[tariff], self._machines[tariff]
        whole, parts = self._whole.get(tariff, ()), self._parts.get(tariff, ())
        if whole:
            self._require(sum(whole) <= on.number)
        if parts:
            self._require(sum(parts) <= price * on.number)
        return [
            Charge(price, on.number, on.most, on.least),
            *(Charge(-price, use, on.most) for use in whole),
            *(Charge(-1, amount, price * on.most) for amount in parts),
        ]

    def spend(self, owed: Mapping[SpendPool, list[Charge]]) -> None:
        """Charge what the spend commitments leave of each pool."""
        most_owed = {pool: sum(max(line.rate, 0) * line.most for line in lines) for pool, lines in owed.items()}
        covered: dict[SpendPool, list[Term]] = defaultdict(list)
        for index in range(len(self._pricing.spends)):
            if pools := [pool for pool in owed if index in pool]:
                cover = self._cover(index, sum(most_owed[pool] for pool in pools))
                shares = [cover]
                if len(pools) > 1:
                    shares = [self._variable(0, most_owed[pool]) for pool in pools]
                    self._require(sum(shares) <= cover)
                for pool, share in zip(pools, shares, strict=True):
                    covered[pool].append(share)
        for pool, lines in owed.items():
            uncovered = self._variable(0, most_owed[pool])
            self._require(uncovered >= sum(line.rate * line.quantity for line in lines) - sum(covered[pool]))
            self.charges.append(Charge(1, uncovered, most_owed[pool]))

    def _cover(self, index: int, most_owed: Money) -> Term:
        """Return the list prices that a spend commitment pays for, and charge for what is above its least."""
        deal = self._pricing.spends[index]
        least, most = spend_covers_between(deal)
        cover = min(-self._in_units(-least), most_owed)
        if least == most:
            return cover
        most_extra = min(-self._in_units(least - most), most_owed)
        self.extra_cover[index] = self._variable(0, most_extra)
        self.charges.append(Charge(1 - Fraction(deal.discount), self.extra_cover[index], most_extra))
        return cover + self.extra_cover[index]


def model_cost(
    pricing: Pricing,
    machines: Mapping[int, MachinesOn],
    in_units: Callable[[Fraction], Money],
    variable: Callable[[Any, Any], Term],
    require: Callable[[Any], object],
) -> CostModel:
    """Model the bill.

    Args:
        pricing: The tariffs and commitments.
        machines: By tariff, the machines that are on.
        in_units: Turns money into the solver's numbers, rounding down.
        variable: Makes a variable from a lower and an upper bound.
        require: Adds a constraint.
    """
    model = _BillModel(pricing, machines, in_units, variable, require)
    commit = [model.reserve(index) for index in range(len(pricing.reservations))]
    owed: dict[SpendPool, list[Charge]] = defaultdict(list)
    for tariff in machines:
        owed[pricing.spend_pool(tariff)] += model.owed(tariff)
    model.charges += owed.pop((), [])
    model.spend(owed)
    return CostModel(model.charges, in_units(pricing.committed_spend), commit, model.extra_cover)
