"""Headings of a table, recognised whatever their letter case, punctuation and unit."""

import re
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
_HEADING_UNITS = SIZE_UNITS | {"m": "m", "millis": "m", "millicores": "m"} | PERIODS
_FILLERS = {"per", "in", "of", *CURRENCIES}


class Heading(NamedTuple):
    """A heading taken apart: `Memory (GiB)` is `memory` in `Gi`."""

    stem: str
    unit: str


def parse_heading(text: str) -> Heading:
    words = [word for word in re.findall(r"[^\W_]+|#", text[:200].lower()) if word not in _FILLERS]
    stem = "".join(word for word in words if word not in _HEADING_UNITS)
    unit = next((_HEADING_UNITS[word] for word in words if word in _HEADING_UNITS), "")
    if not stem and (unit in PERIODS or currency_in(text)):
        return Heading("price", unit)
    # Run together, as in memoryGiB and pricePerHour.
    if not unit and (joined := re.fullmatch(r"(.+?)(?:in|per)?([kmgt]i?b|hour|month|millis)", stem)):
        return Heading(joined[1], _HEADING_UNITS[joined[2]])
    return Heading(stem, unit)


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
