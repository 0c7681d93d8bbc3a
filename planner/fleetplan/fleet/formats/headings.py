"""Headings of a table, recognised whatever their letter case, punctuation and unit."""

import re
from decimal import Decimal
from typing import NamedTuple

from fleetplan.fleet.formats.numbers import CURRENCIES, currency_in

SIZE_UNITS = {p + suffix: f"{p.upper()}i" for p in "kmgt" for suffix in ("", "b", "i", "ib")} | {
    "bytes": "B",
    "b": "B",
}
PERIODS = {
    word: period
    for period, words in {
        "hour": "h hr hrs hour hourly",
        "month": "mo mth month monthly",
        "day": "day daily",
        "year": "yr year yearly annual annually",
    }.items()
    for word in words.split()
}
# What a price's heading may multiply it by. `k` is also a size, and reads as `Ki`.
MONEY_SCALES = {"Ki": Decimal(1000), "thousands": Decimal(1000), "millions": Decimal(10**6), "cents": Decimal("0.01")}
_SCALE_WORDS = dict.fromkeys(("thousand", "thousands", "000", "000s", "1000", "1000s"), "thousands")
_SCALE_WORDS |= dict.fromkeys(("million", "millions"), "millions") | dict.fromkeys(("cent", "cents", "ct"), "cents")
_HEADING_UNITS = SIZE_UNITS | {"m": "m", "millis": "m", "millicores": "m"} | PERIODS | _SCALE_WORDS
_FILLERS = {"per", "in", "of", *CURRENCIES}
_THOUSANDS_OF = re.compile(r"\bk(?=usd|eur|gbp)")


class Heading(NamedTuple):
    """A heading taken apart: `Memory (GiB)` is `memory` in `Gi`, and `Monthly price ($k)` has two units."""

    stem: str
    units: tuple[str, ...] = ()

    @property
    def unit(self) -> str:
        return self.units[0] if self.units else ""


def parse_heading(text: str) -> Heading:
    spelt = _THOUSANDS_OF.sub("k ", text[:200].lower()).replace("¢", " cents ")
    words = [word for word in re.findall(r"[^\W_]+|#", spelt) if word not in _FILLERS]
    stem = "".join(word for word in words if word not in _HEADING_UNITS)
    units = tuple(dict.fromkeys(_HEADING_UNITS[word] for word in words if word in _HEADING_UNITS))
    if not stem and (PERIODS.keys() & set(units) or currency_in(text)):
        return Heading("price", units)
    # Run together, as in memoryGiB and pricePerHour.
    if not units and (joined := re.fullmatch(r"(.+?)(?:in|per)?([kmgt]i?b|hour|month|millis)", stem)):
        return Heading(joined[1], (_HEADING_UNITS[joined[2]],))
    return Heading(stem, units)


def is_unit(text: str) -> bool:
    """Whether a cell holds only a unit, as those in a row of units below the header do."""
    words = re.findall(r"[^\W_]+", text.lower())
    return all(word in _HEADING_UNITS or word in _FILLERS or word in ("count", "cores", "units") for word in words)


def synonyms(**columns: str) -> dict[str, str]:
    """Map each heading to its column, given each column's headings joined by commas. Its own name is one."""
    return {
        parse_heading(heading).stem: column
        for column, headings in columns.items()
        for heading in (column, *headings.split(","))
        if heading
    }
