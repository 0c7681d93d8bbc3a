"""A table's columns, and how each kind of value reads."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from fleetplan_models.text import amount_of_money, number, percent, plain

# A `state` is one of our own words, such as a status, and may be coloured. A `fill` is a share drawn as a bar.
Kind = Literal["text", "state", "flag", "count", "number", "money", "change", "share", "fill"]
Tone = Literal["good", "warn", "bad", "plain"]

_WORDS: dict[Tone, str] = {
    "good": "optimal feasible fits admitted buy start met survives replaced",
    "warn": "move replace unknown pending untried degraded",
    "bad": "infeasible blocked partial refused error stop release broken fails lost",
}
TONES: dict[str, Tone] = {word: tone for tone, words in _WORDS.items() for word in words.split()}


def money(amount: float) -> str:
    """Return an amount to two places."""
    return amount_of_money(Decimal(str(amount)))


def signed_money(amount: float) -> str:
    """Return a change in money, with its sign."""
    return f"+{money(amount)}" if amount > 0 else money(amount or 0)


_READINGS: dict[Kind, Callable[[Any], str]] = {
    "text": plain,
    "state": plain,
    "flag": lambda value: "yes" if value else "no",
    "count": "{:,}".format,
    "number": number,
    "money": money,
    "change": signed_money,
    "share": percent,
    "fill": percent,
}


class Column(NamedTuple):
    """A column's name, and the kind of value that it holds."""

    name: str
    kind: Kind = "text"
    # A detail is in the data, and left off the page.
    detail: bool = False

    @property
    def heading(self) -> str:
        return plain(self.name).replace("_", " ")

    @property
    def numeric(self) -> bool:
        return self.kind not in ("text", "state", "flag")

    def read(self, value: object) -> str:
        """Return one of its values as people read it."""
        return "" if value is None else _READINGS[self.kind](value)


def columns(**kinds: Kind) -> list[Column]:
    """Return a column for each keyword, of the kind given."""
    return [Column(name, kind) for name, kind in kinds.items()]


def details(**kinds: Kind) -> list[Column]:
    """Return columns that are in the data, and left off the page."""
    return [Column(name, kind, detail=True) for name, kind in kinds.items()]
