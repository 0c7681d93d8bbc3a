"""Numbers as spreadsheets show them: either decimal mark, groups of thousands, currency signs and units."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

# Several currencies share each of these signs. With nothing else to go by, it is the first.
_SHARED_SIGNS = {"$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"), "¥": ("JPY", "CNY")}
_CODES = (*_SHARED_SIGNS["$"], *_SHARED_SIGNS["¥"], "EUR", "GBP", "INR", "CHF", "SEK", "NOK", "DKK", "PLN", "BRL")
CURRENCIES = {"us$": "USD", "$": "$", "€": "EUR", "£": "GBP", "¥": "¥", "₹": "INR"} | {
    code.lower(): code for code in _CODES
}
_CURRENCY = re.compile(
    "|".join(rf"(?<![a-z]){re.escape(sign)}(?![a-z])" if sign.isalpha() else re.escape(sign) for sign in CURRENCIES)
)
_CELL = re.compile(r"([.,]?[0-9](?:[0-9.,' ]{0,40}[0-9])?)(e[+-]?[0-9]{1,2})? ?([a-z%/][a-z/ .]{0,30})?")
# Spaces and apostrophes that group digits, and the full-width forms of ASCII.
_PLAIN = str.maketrans("\u00a0\u202f\u2009\u2019", "   '") | {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_FORMS = {
    mark: re.compile(rf"([0-9]*|[1-9][0-9]{{0,2}}([{group}' ][0-9]{{3}})+)([{mark}][0-9]+)?")
    for mark, group in (".,", ",.")
}


class Figure(NamedTuple):
    """A cell split into its parts, before its decimal mark is known."""

    digits: str
    exponent: str
    unit: str
    currency: str | None

    @property
    def marks(self) -> str:
        """The decimal marks under which the digits make sense."""
        return "".join(mark for mark, form in _FORMS.items() if form.fullmatch(self.digits))

    @property
    def mark_as_a_count(self) -> str | None:
        """The decimal mark, if this is a whole number: 2,048 can then only be thousands, and 2,000 stays in doubt."""
        if self.digits.endswith("000"):
            return None
        return "." if "," in self.digits else ","

    def value(self, mark: str | None) -> Decimal:
        """Return the number. `mark` settles digits that can be read both ways, such as 1,024."""
        readings = {
            m: Decimal(re.sub(f"[^0-9{m}]", "", self.digits).replace(m, ".") + self.exponent) for m in self.marks
        }
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if mark is None:
            low, high = sorted(readings.values())
            raise ValueError(f"{self.digits!r} could be {low} or {high}; write it as {low}0 or as {high}")
        return readings[mark]


def one_currency(seen: Iterable[str]) -> str | None:
    """Return the code that some codes and signs all stand for. Raise ValueError if there is none."""
    meanings = [_SHARED_SIGNS.get(each) or (currency_in(each) or each.upper(),) for each in dict.fromkeys(seen)]
    if not meanings:
        return None
    for code in meanings[0]:
        if all(code in codes for codes in meanings):
            return code
    raise ValueError(f"mixes the currencies {' and '.join(dict.fromkeys(codes[0] for codes in meanings))}")


def currency_in(text: str) -> str | None:
    """Return the code of a currency that text names, or its sign if several share that."""
    found = _CURRENCY.search(text.lower())
    return CURRENCIES[found[0]] if found else None


def split_figure(text: str) -> Figure:
    bare = _CURRENCY.sub("", text.lower().translate(_PLAIN)).strip().lstrip("'+")
    if match := _CELL.fullmatch(bare):
        figure = Figure(match[1], match[2] or "", (match[3] or "").strip(" ."), currency_in(text))
        if figure.marks:
            return figure
    if bare.startswith(("-", "\u2212", "(")) and any(map(str.isdigit, bare)):
        raise ValueError(f"{text!r} cannot be negative")
    raise ValueError(f"{text[:60]!r} is not a number")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell proves to be in use, as 0,5 does and 1,024 does not."""
    proved = set()
    for cell in set(cells):
        try:
            marks = split_figure(cell).marks
        except ValueError:
            continue
        if len(marks) == 1:
            proved.add(marks)
    return proved
