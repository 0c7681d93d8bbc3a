"""Exact fractions as decimal money, with parts that still add up."""

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

# An amount that has no exact decimal, such as a monthly price per hour, is rounded to this many places.
_PLACES = 9
_MOST_EXACT_PLACES = 48


def _places(amount: Fraction) -> int:
    exact = (places for places in range(_PLACES, _MOST_EXACT_PLACES) if 10**places % amount.denominator == 0)
    return next(exact, _PLACES)


def _decimal(units: int, places: int) -> Decimal:
    while places and units % 10 == 0:
        units, places = units // 10, places - 1
    return Decimal(f"{units}e-{places}")


def money(amount: Fraction) -> Decimal:
    """Return `amount` as a decimal: exactly, if it has an exact one."""
    places = _places(amount)
    return _decimal(round(amount * 10**places), places)


def money_parts(parts: Mapping[str, Fraction]) -> dict[str, Decimal]:
    """Round the `parts` so that they add up to `money` of their sum: the largest remainders round up."""
    total = sum(parts.values(), Fraction(0))
    places = _places(total)
    scaled = {name: part * 10**places for name, part in parts.items()}
    units = {name: math.floor(part) for name, part in scaled.items()}
    missing = round(total * 10**places) - sum(units.values())
    by_remainder = sorted(parts, key=lambda name: scaled[name] - units[name], reverse=True)
    for name in by_remainder[:missing]:
        units[name] += 1
    return {name: _decimal(count, places) for name, count in units.items()}
