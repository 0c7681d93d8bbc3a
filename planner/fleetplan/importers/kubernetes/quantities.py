"""Kubernetes quantities, and their native spelling."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from fleetplan_models.quantities import Quantity, Rounding

# The Kubernetes name of each built-in resource but the GPU.
NATIVE_NAMES = {"cpu": "cpu", "memory": "memory", "ephemeral-storage": "disk"}
# Quantities are held in thousandths.
ONE = 1000
HUGE_PAGES = "hugepages-"
_GRAMMAR = re.compile(r"([+-]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40}))(?:[eE]([+-]?\d{1,2})|([a-zA-Z]*))", re.ASCII)
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_SUFFIXES = {suffix: Fraction(1000) ** power for power, suffix in enumerate(_DECIMAL, start=-3)} | {
    f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)
}


@lru_cache(maxsize=2**14)
def _parse(text: str) -> int:
    match = _GRAMMAR.fullmatch(text.strip())
    if not match or (match[3] or "") not in _SUFFIXES:
        raise ValueError(
            f"{text[:50]!r} is not a Kubernetes quantity: a number, then with no space an exponent or one of "
            + ", ".join(filter(None, _SUFFIXES))
        )
    amount = Fraction(Decimal(match[1])) * (Fraction(10) ** int(match[2]) if match[2] else _SUFFIXES[match[3]])
    if amount < 0:
        raise ValueError("cannot be negative")
    return math.ceil(amount * 1000)


def thousandths(value: object) -> int:
    """Read a quantity as the API server stores it: rounded up to a thousandth of a CPU, a byte or a unit."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError('should be a quantity, as in 2, "500m" or "1Gi"')
    return _parse(str(value))


def whole_units(resource: str, amount: int, rounding: Rounding) -> int:
    """Turn thousandths into millicores, MiB, huge pages or units."""
    if resource == "cpu":
        return amount
    if resource in NATIVE_NAMES:
        return rounding(Fraction(amount, 1000 * 2**20))
    if resource.startswith(HUGE_PAGES):
        return rounding(Fraction(amount, thousandths(resource.removeprefix(HUGE_PAGES))))
    return rounding(Fraction(amount, 1000))


def spelled(resource: str, units: int) -> Quantity:
    """Write whole units as a fleet file does."""
    if resource == "cpu":
        return f"{units}m" if units % 1000 else units // 1000
    if resource in NATIVE_NAMES:
        return f"{units}Mi" if units % 1024 else f"{units // 1024}Gi"
    return units


def spelled_table(size: Mapping[str, int]) -> dict[str, Quantity]:
    """Write whole units, by a fleet's names for the resources, as a fleet file does."""
    names = {native: name for name, native in NATIVE_NAMES.items()}
    return {resource: spelled(names.get(resource, resource), units) for resource, units in size.items()}
