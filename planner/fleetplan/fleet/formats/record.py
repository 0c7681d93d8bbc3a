"""One row of a sheet, read cell by cell as text, numbers, sizes and prices."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TypeVar

from fleetplan.fleet.formats.headings import MONEY_SCALES, PERIODS, SIZE_UNITS
from fleetplan.fleet.formats.numbers import currency_in, split_figure
from fleetplan.fleet.formats.rows import Row, refuse_failed_formula
from fleetplan.fleet.formats.sheet import Sheet
from fleetplan_models.base import plain_number

Value = TypeVar("Value")

_CPU_UNITS = {"m": "m", "millicores": "m"} | dict.fromkeys(("vcpu", "vcpus", "core", "cores", "cpu", "cpus"), "")
_NO_VALUE = {"", "-", "\u2013", "\u2014", "n/a", "#n/a", "null", "none", "unavailable"}
# In a column of names these could be real: `na` is a region.
_NO_NUMBER = _NO_VALUE | {"na", "nan", "ebs only"}
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x", "on"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "off"), False
)
# Remarks after a figure: `600 GB (2 * 300 GB NVMe SSD)`, `2 vCPUs for a 4h 48m burst`.
_REMARK = re.compile(r"(?<=\w) +(\(.*\)|for an? .*)$")
_DRIVES = re.compile(r"(\d{1,3}) ?[x*] ?(\d.*)", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class _ColumnError(ValueError):
    """A fault of the whole column, which is reported once."""


@dataclass
class Record:
    """One row. Each reader returns None for an empty cell, and for a wrong one, which it reports to the sheet."""

    sheet: Sheet
    row: Row
    sound: bool = field(default=True, init=False)

    def cell(self, position: int) -> str:
        return self.row.cells[position] if position < len(self.row.cells) else ""

    def refuse(self, position: int | None, message: str, *, whole_column: bool = False) -> None:
        self.sound = False
        self.sheet.errors.append(self.sheet.fault(None if whole_column else self.row, position, message))

    def _read(self, column: str | int, blanks: set[str], parse: Callable[[int], Value]) -> list[Value]:
        values = []
        for position in [column] if isinstance(column, int) else self.sheet.columns.get(column, ()):
            try:
                if self.cell(position).lower() not in blanks:
                    refuse_failed_formula(self.cell(position))
                    values.append(parse(position))
            except ValueError as error:
                self.refuse(position, str(error), whole_column=isinstance(error, _ColumnError))
        return values

    def _one(self, column: str | int, blanks: set[str], parse: Callable[[int], Value]) -> Value | None:
        values = self._read(column, blanks, parse)
        if isinstance(column, str) and any(value != values[0] for value in values):
            titles = " and ".join(repr(self.sheet.table.header[position]) for position in self.sheet.columns[column])
            self.refuse(None, f"the columns {titles} each give the {column}, and differ; keep one", whole_column=True)
        return values[0] if values else None

    def _allow_units(self, position: int, allowed: Collection[str]) -> None:
        """A unit in a heading is applied or refused, and never passed over."""
        units = self.sheet.headings[position].units
        if len(units) > 1 or not set(units) <= set(allowed):
            raise _ColumnError(
                "has a unit in its heading that does not suit it; take that out, and write the figures in full"
            )

    def _figure(self, position: int, whole: bool = False, text: str | None = None) -> tuple[Decimal, str]:
        figure = split_figure(self.cell(position) if text is None else text)
        if figure.digits.isdigit() or len(figure.marks) == 1:
            return figure.value(None), figure.unit
        mark = self.sheet.decimal_mark(position)
        if mark is None and "." in figure.digits and self.sheet.table.separator != ";":
            mark = "."
        elif mark is None and whole:
            mark = figure.mark_as_a_count
        return figure.value(mark), figure.unit

    def text(self, column: str | int) -> str | None:
        def parse(position: int) -> str:
            if _CONTROL.search(text := self.cell(position)):
                raise ValueError(f"{text[:60]!r} holds a line break or a control character")
            return text

        return self._one(column, _NO_VALUE, parse)

    def words(self, column: str) -> list[str] | None:
        text = self._one(column, _NO_VALUE, self.cell)
        return None if text is None else re.findall(r"[^\s,;|]+", text)

    def flag(self, column: str) -> bool | None:
        def parse(position: int) -> bool:
            if (text := self.cell(position).lower()) not in _FLAGS:
                raise ValueError(f"{self.cell(position)!r} should be yes or no")
            return _FLAGS[text]

        return self._one(column, _NO_VALUE, parse)

    def number(self, column: str | int, *, whole: bool = False, units: Collection[str] = ()) -> int | float | None:
        def parse(position: int) -> int | float:
            # A column of the user's own resource may name any unit, since its figures are kept as they are.
            if isinstance(column, str):
                self._allow_units(position, units)
            number, unit = self._figure(position, whole)
            if unit not in ("", "%") or (whole and (unit or number != int(number))):
                raise ValueError(f"{self.cell(position)!r} should be a {'whole' if whole else 'plain'} number")
            return plain_number(number / 100 if unit else number)

        return self._one(column, _NO_NUMBER, parse)

    def cpu(self, column: str) -> int | float | str | None:
        def parse(position: int) -> int | float | str:
            in_millis = self.sheet.headings[position].unit == "m"
            self._allow_units(position, ("m",))
            number, unit = self._figure(position, in_millis, _REMARK.sub("", self.cell(position)))
            if unit and unit not in _CPU_UNITS:
                raise ValueError(f"{self.cell(position)!r} should be vCPUs, as in 2, 0.5 or 500m")
            return f"{number.normalize():f}m" if (_CPU_UNITS[unit] if unit else in_millis) else plain_number(number)

        return self._one(column, _NO_NUMBER, parse)

    def size(self, column: str) -> str | None:
        def parse(position: int) -> str:
            stated = self.sheet.headings[position].unit.replace("m", "Mi")
            self._allow_units(position, ("m", *SIZE_UNITS.values()))
            text = _REMARK.sub("", self.cell(position))
            drives = _DRIVES.fullmatch(text)
            number, unit = self._figure(position, stated in ("B", "Ki", "Mi"), drives[2] if drives else text)
            number *= int(drives[1]) if drives else 1
            unit = re.sub(r"\b(nvme|ssd|hdd|ram)\b.*", "", unit).strip()
            if unit and unit not in SIZE_UNITS:
                raise ValueError(f"{self.cell(position)!r} should be a size, as in 512 MiB or 8 GB")
            if number and not unit and stated not in SIZE_UNITS.values():
                title = self.sheet.table.header[position]
                raise _ColumnError(f"needs a unit, in each cell or in the heading, as in '{title} (GiB)'")
            return f"{number.normalize():f}{SIZE_UNITS.get(unit) or stated or 'Mi'}"

        return self._one(column, _NO_NUMBER, parse)

    def _price_heading(self, position: int) -> tuple[str, Decimal]:
        """Return the period that a heading states, and what it multiplies each price by."""
        units = self.sheet.headings[position].units
        periods, scales = ([unit for unit in units if unit in kind] for kind in (PERIODS, MONEY_SCALES))
        if len(periods) > 1 or len(scales) > 1 or len(periods) + len(scales) < len(units):
            raise _ColumnError("has a unit in its heading that is not one of a price; write the prices in full")
        return periods[0] if periods else "hour", MONEY_SCALES[scales[0]] if scales else Decimal(1)

    def price(self, column: str) -> tuple[Decimal, str] | None:
        """Return an amount and its period, `hour` or `month`. Of columns for both, the hourly one counts."""

        def parse(position: int) -> tuple[Decimal, str]:
            stated, scale = self._price_heading(position)
            number, unit = self._figure(position)
            period = PERIODS.get(re.sub(r"^(/|per |an? ) *", "", unit)) if unit else stated
            if period is None:
                raise ValueError(f"{self.cell(position)!r} should be a price, as in 0.096, $0.096 or 70/month")
            named = (
                currency_in(self.cell(position)),
                currency_in(self.sheet.table.header[position]),
                self.text("currency"),
            )
            self.sheet.currencies.update(dict.fromkeys(filter(None, named)))
            number *= scale
            return {"day": (number / 24, "hour"), "year": (number / 12, "month")}.get(period, (number, period))

        prices = self._read(column, _NO_NUMBER, parse)
        if len({self.sheet.headings[position].units for position in self.sheet.columns.get(column, ())}) < len(prices):
            return self._one(column, _NO_NUMBER, parse)
        return min(prices, key=lambda price: price[1], default=None)
