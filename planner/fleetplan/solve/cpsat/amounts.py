"""Arithmetic on bounded terms. What the bounds already decide stays a constant, and never reaches the solver."""

from collections.abc import Iterable

from ortools.sat.python.cp_model import CpModel, LinearExpr

from fleetplan.problem.goals.models import Amount, known

ZERO, ONE = known(0), known(1)


def new_amount(model: CpModel, most: int) -> Amount:
    """Return a new variable from 0 to `most`."""
    return Amount(model.new_int_var(0, most, ""), 0, most) if most else ZERO


def weighted(parts: Iterable[tuple[int, Amount]]) -> Amount:
    """Add up amounts under weights that are not negative."""
    terms, weights = [], []
    constant = least = most = 0
    for weight, amount in parts:
        least += weight * amount.least
        most += weight * amount.most
        if amount.least == amount.most:
            constant += weight * amount.least
        elif weight:
            terms.append(amount.term)
            weights.append(weight)
    if not terms:
        return known(constant)
    if weights == [1] and not constant:
        return Amount(terms[0], least, most)
    return Amount(LinearExpr.weighted_sum(terms, weights) + constant, least, most)


def total(amounts: Iterable[Amount]) -> Amount:
    """Add up amounts."""
    return weighted((1, amount) for amount in amounts)


def any_of(model: CpModel, amount: Amount) -> Amount:
    """Return 1 where an amount is above 0, and else 0."""
    if amount.least > 0:
        return ONE
    if amount.most <= 1:
        return amount if amount.most else ZERO
    flag = new_amount(model, 1)
    model.add(amount.term <= amount.most * flag.term)
    model.add(amount.term >= flag.term)
    return flag


def excess(model: CpModel, amount: Amount, ceiling: int) -> Amount:
    """Return no less than how far an amount is above a ceiling. Minimised, it is just that."""
    if amount.most <= ceiling:
        return ZERO
    if amount.least >= ceiling:
        return Amount(amount.term - ceiling, amount.least - ceiling, amount.most - ceiling)
    above = new_amount(model, amount.most - ceiling)
    model.add(amount.term <= ceiling + above.term)
    return above


def product(model: CpModel, first: Amount, second: Amount) -> Amount:
    """Multiply two amounts that are not negative."""
    for factor, other in ((first, second), (second, first)):
        if factor.least == factor.most:
            return weighted([(factor.most, other)])
    result = new_amount(model, first.most * second.most)
    model.add_multiplication_equality(result.term, [first.term, second.term])
    return result
