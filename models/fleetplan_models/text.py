"""Text and numbers for people, in any medium."""

import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

# Control codes, line and paragraph separators, what reorders text, and halves of surrogate pairs.
_PAST_JSON = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[\x00-\x1f{_PAST_JSON}]")
# JSON itself escapes only the first 32 codes.
_UNPRINTABLE_IN_JSON = re.compile(f"[{_PAST_JSON}]")
# Hourly prices are small, so they get more decimal places than other money.
HOURLY_PLACES = 4


def plain(text: object) -> str:
    """Return text with every control character spelled out, so that it stays on its line and does nothing."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def plain_json(text: str) -> str:
    """Return the same JSON value, with no character left in it that a terminal would act on."""
    return _UNPRINTABLE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def number(value: float | Decimal | Fraction) -> str:
    """Up to four decimals, or four significant digits of a small value, without trailing zeros."""
    if 0 < abs(float(value)) < 0.1:
        return f"{Decimal(f'{float(value):.4g}'):f}"
    return f"{float(value):,.4f}".rstrip("0").rstrip(".")


def percent(share: float | Decimal | Fraction) -> str:
    """A share that is not quite none or all never reads as 0% or 100%."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    if -0.1 < share < 0.1 or share > 0.99:
        return f"{float(share):.1%}".replace(".0%", "%")
    return f"{float(share):.0%}"


def amount_of_money(amount: Decimal, places: int = 2) -> str:
    """An amount too small for its places keeps its digits, so that it never reads as free."""
    return number(amount) if 0 < abs(amount) < Decimal(10) ** -places else f"{amount:,.{places}f}"


def with_devices(machine: str, devices: Sequence[int] | None) -> str:
    """Return a machine with the GPUs that a replica holds there, as `a (GPU 0,1)`."""
    return f"{machine} (GPU {','.join(map(str, devices))})" if devices else machine


def repeated(text: str, times: int) -> str:
    """Return text that stands for several equal lines, as `web (x2)`."""
    return f"{text} (x{times:,})" if times > 1 else text


def with_currency(text: str, currency: str | None) -> str:
    """Return an amount or a heading with the fleet's currency after it, if it has one."""
    return f"{text} {currency}" if currency else text
