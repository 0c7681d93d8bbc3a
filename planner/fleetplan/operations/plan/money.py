"""Exact fractions as decimal money, with parts that still add up."""

from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction

# An amount that has no exact decimal, such as a monthly price per hour, is rounded to this many places.
_PLACES = 9
_MOST_EXACT_PLACES = 48


def _places(amount: Fraction) -> int:
    exact = (machines for machines in range(_PLACES, _MOST_EXACT_PLACES) if 10**machines % amount.denominator == 0)
    return next(exact, _PLACES)


def _decimal(units: int, machines: int) -> Decimal:
    while machines and units % 10 == 0:
        units, machines = units // 10, machines - 1
    return Decimal(f"{units}e-{machines}")


def money(amount: Fraction) -> Decimal:
    machines = _places(amount)
    return _decimal(round(amount * 10**machines), machines)


def money_parts(parts: Mapping[str, Fraction]) -> dict[str, Decimal]:
    """Round the parts so that they add up to `money` of their sum: the largest remainders round up."""
    total = sum(parts.values(), Fraction(0))
    machines = _places(total)
    split = {name: divmod(part * 10**machines, 1) for name, part in parts.items()}
    missing = round(total * 10**machines) - sum(units for units, _ in split.values())
    rounded_up = set(sorted(split, key=lambda name: -split[name][1])[:missing])
    return {name: _decimal(units + (name in rounded_up), machines) for name, (units, _) in split.items()}
