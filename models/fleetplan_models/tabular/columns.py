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
    return amount_of_money(Decimal(str(amount)))


def signed_money(amount: float) -> str:
    return f"{'+' if amount > 0 else '-' if amount else ''}{money(abs(amount))}"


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
        return "" if value is None else _READINGS[self.kind](value)


def columns(**kinds: Kind) -> list[Column]:
    return [Column(name, kind) for name, kind in kinds.items()]


def details(**kinds: Kind) -> list[Column]:
    return [Column(name, kind, detail=True) for name, kind in kinds.items()]
