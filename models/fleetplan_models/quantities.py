"""Tables of resources as users type them, and their amounts in millicores, MiB and thousandths of a GPU."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, partial
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError
from pydantic_core import InitErrorDetails, PydanticCustomError

from fleetplan_models.limits import MAX_GPUS, MAX_QUANTITY

Quantity = int | float | str
Rounding = Callable[[Fraction], int]

WHOLE_GPU = 1000
WHOLE_CPU = 1000
MIB_PER_GIB = 1024
CORES = "cores"
_ALIASES = {"cpu_millis": "cpu", "memory_mb": "memory", "disk_mb": "disk", "cores": "cpu"}
BUILT_IN_KEYS = ("cpu", "memory", "disk", "gpu", *_ALIASES)
_TEXT = re.compile(r"(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})\s*([a-z]*)", re.ASCII)
_MEBIBYTES = {"b": Fraction(1, 2**20)} | {
    prefix + suffix: Fraction(1024) ** power
    for power, prefix in enumerate("kmgtp", start=-1)
    for suffix in ("", "b", "i", "ib")
}


def _number_and_unit(value: object) -> tuple[Fraction, str]:
    if isinstance(value, str):
        if match := _TEXT.fullmatch(value.strip().lower()):
            return Fraction(Decimal(match[1])), match[2]
        raise ValueError("cannot be negative" if value.strip().startswith("-") else f"{value!r} is not a quantity")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("should be a number, or text with a unit")
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("should be a finite number")
    if value < 0:
        raise ValueError("cannot be negative")
    return Fraction(str(value) if isinstance(value, float) else value), ""


def mebibytes(value: Quantity, rounding: Rounding = math.ceil, default_unit: str = "") -> int:
    """Read a size. Every unit is binary, and a one-letter unit always rounds up, as in Juju."""
    number, unit = _number_and_unit(value)
    unit = unit or default_unit
    if unit not in _MEBIBYTES:
        raise ValueError(f'{value!r} needs a unit of size, as in "512Mi" or "8G"')
    size = number * _MEBIBYTES[unit]
    return math.ceil(size) if len(unit) == 1 else rounding(size)


def millicores(value: Quantity, rounding: Rounding = math.ceil) -> int:
    number, unit = _number_and_unit(value)
    if unit not in ("", "m"):
        raise ValueError(f'{value!r} should be vCPUs, as in 0.5 or "500m"')
    return rounding(number if unit else number * WHOLE_CPU)


def _gpu_thousandths(value: Quantity) -> int:
    number, unit = _number_and_unit(value)
    if unit or (number > 1 and number.denominator > 1) or number > MAX_GPUS:
        raise ValueError(f"should be a share of one device below 1, or a whole number of devices up to {MAX_GPUS}")
    return math.ceil(number * WHOLE_GPU)


def _whole(value: Quantity) -> int:
    number, unit = _number_and_unit(value)
    if unit or number.denominator > 1:
        raise ValueError("should be a whole number")
    return int(number)


@lru_cache(maxsize=2**16, typed=True)
def _amount(key: str, value: Quantity, rounding: Rounding) -> int:
    if key == "cpu":
        amount = millicores(value, rounding)
    elif key in ("memory", "disk"):
        amount = mebibytes(value, rounding)
    elif key == "gpu":
        amount = _gpu_thousandths(value)
    else:
        amount = _whole(value) * (WHOLE_CPU if key == "cores" else 1)
    if amount > MAX_QUANTITY:
        raise ValueError(f"is past the limit of {MAX_QUANTITY:,} millicores, MiB or units")
    return amount


def resource_of(key: str) -> str:
    """Return the resource that a key measures: `memory` for `memory_mb`."""
    return _ALIASES.get(key, key)


def amounts(table: Mapping[str, Quantity], rounding: Rounding = math.ceil) -> dict[str, int]:
    """Return whole amounts by resource. Demand rounds up; pass `math.floor` for capacity.

    Dedicated `cores` are a resource of their own, and are vCPUs too.
    """
    found = {_ALIASES.get(key, key): _amount(key, value, rounding) for key, value in table.items()}
    if CORES in table:
        dedicated = _amount(CORES, table[CORES], rounding)
        stated = [_amount(key, table[key], rounding) for key in ("cpu", "cpu_millis") if key in table]
        # A demand takes at least its cores. A capacity has the vCPUs that it states.
        found["cpu"] = stated[0] if stated and rounding is math.floor else max([dedicated, *stated])
        found[CORES] = dedicated // WHOLE_CPU
    return found


def show_amount(resource: str, amount: int) -> str:
    """Write an amount for people: `1.5 CPU`, `8Gi memory`, `2 licences`."""
    if resource in ("cpu", "gpu"):
        return f"{Decimal(amount) / 1000:f} {resource.upper()}"
    if resource in ("memory", "disk"):
        gibibytes, rest = divmod(amount, MIB_PER_GIB)
        return f"{gibibytes}Gi {resource}" if gibibytes and not rest else f"{amount}Mi {resource}"
    return f"{amount} {resource}"


def _checked(table: dict[str, Any], takes_gpu: bool) -> dict[str, Any]:
    errors = []
    for key, value in table.items():
        try:
            if not isinstance(value, Quantity):
                raise ValueError("should be a number, or text with a unit")
            if key == "gpu" and not takes_gpu:
                raise ValueError("a machine's devices go in `gpus`, as in gpus = { count = 2 }")
            if key != "cores" and key in _ALIASES and _ALIASES[key] in table:
                raise ValueError(f"says the same thing as {_ALIASES[key]!r}; keep one")
            _amount(key, value, math.ceil)
        except ValueError as error:
            kind = PydanticCustomError("quantity", "{reason}", {"reason": str(error)})
            errors.append(InitErrorDetails(type=kind, loc=(key,), input=value))
    if errors:
        raise ValidationError.from_exception_data("quantities", errors)
    return table


Demand = Annotated[dict[str, Any], AfterValidator(partial(_checked, takes_gpu=True))]
Capacity = Annotated[dict[str, Any], AfterValidator(partial(_checked, takes_gpu=False))]
