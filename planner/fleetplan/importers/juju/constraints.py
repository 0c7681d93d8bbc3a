"""Juju's constraint strings: their grammar, their conflicts, and how two levels merge."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial

from fleetplan_models.errors import did_you_mean
from fleetplan_models.limits import MAX_QUANTITY

ARCHITECTURES = ("amd64", "arm64", "ppc64el", "s390x", "riscv64")
# What an instance type already settles, as on EC2.
_SETTLED_BY_TYPE = ("arch", "cores", "cpu-power", "mem")
_SIZE = re.compile(r"((?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)([MGTP]?)", re.ASCII)
_WORD = re.compile(r"(?:\\ |\S)+")


def _one_of(choices: tuple[str, ...], text: str) -> str:
    if text not in choices:
        raise ValueError(f"should be one of {', '.join(choices)}{did_you_mean(text, choices)}")
    return text


def _count(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise ValueError("should be a whole number from 0 to 999999999")
    return str(int(text))


def _size(text: str) -> str:
    match = _SIZE.fullmatch(text)
    if not match:
        raise ValueError("should be a number with an optional capital M, G, T or P, as in 4G")
    size = math.ceil(Fraction(Decimal(match[1])) * 1024 ** "MGTP".index(match[2] or "M"))
    if size > MAX_QUANTITY:
        raise ValueError(f"is past the limit of {MAX_QUANTITY:,} MiB")
    return show_size(size)


def _list(text: str) -> str:
    if any(not item.removeprefix("^") for item in text.split(",")):
        raise ValueError("should be names with commas between them")
    return text


def _zones(text: str) -> str:
    if any(item.startswith("^") for item in text.split(",")):
        raise ValueError("lists the zones that may be used, and cannot exclude one")
    return _list(text)


def _one_word(text: str) -> str:
    if " " in text:
        raise ValueError("cannot hold a space")
    return text


def _boolean(text: str) -> str:
    spelled = {"1": "true", "t": "true", "0": "false", "f": "false"}.get(text.lower(), text.lower())
    return _one_of(("true", "false"), spelled)


# Each key's reader, which returns the value's one spelling. Keys are written in this order.
_READERS: dict[str, Callable[[str], str]] = {
    "arch": partial(_one_of, ARCHITECTURES),
    "container": partial(_one_of, ("lxd", "kvm", "none")),
    "cores": _count,
    "cpu-power": _count,
    "instance-role": str,
    "instance-type": _one_word,
    "mem": _size,
    "root-disk": _size,
    "root-disk-source": str,
    "tags": _list,
    "spaces": _list,
    "virt-type": str,
    "zones": _zones,
    "allocate-public-ip": _boolean,
    "image-id": str,
}


def show_size(mebibytes: int) -> str:
    return f"{mebibytes // 1024}G" if mebibytes and mebibytes % 1024 == 0 else f"{mebibytes}M"


@dataclass(frozen=True)
class Constraints:
    """One set of constraints. A key with an empty value asks nothing, but blocks inheritance."""

    values: dict[str, str]

    def __str__(self) -> str:
        pairs = (f"{key}={self.values[key]}" for key in _READERS if key in self.values)
        return " ".join(pair.replace(" ", "\\ ") for pair in pairs)

    def text(self, key: str) -> str:
        return self.values.get(key, "")

    def items(self, key: str) -> list[str]:
        return list(dict.fromkeys(filter(None, self.text(key).split(","))))

    def amount(self, key: str) -> int:
        """Return a count, or a size in MiB; 0 if it is not asked for."""
        text = self.text(key) or "0"
        return int(text.rstrip("GM")) * (1024 if text.endswith("G") else 1)

    def with_fallback(self, fallback: "Constraints") -> tuple["Constraints", "Constraints"]:
        """Fill unset keys from an outer level. Return the result, and what was dropped as conflicting."""
        barred = set(_SETTLED_BY_TYPE) if "instance-type" in self.values else set()
        if self.values.keys() & _SETTLED_BY_TYPE:
            barred.add("instance-type")
        inherited = {key: value for key, value in fallback.values.items() if key not in self.values}
        dropped = {key: inherited.pop(key) for key in sorted(barred & inherited.keys())}
        return Constraints(inherited | self.values), Constraints(dropped)


def _read_pair(word: str, seen: set[str]) -> dict[str, str]:
    """Read one `key=value`, and add its key to `seen`. Raise ValueError for a mistake."""
    typed, equals, value = word.replace("\\ ", " ").partition("=")
    key = "cores" if typed == "cpu-cores" else typed
    repeated = key in seen
    seen.add(key)
    if not key or not equals:
        raise ValueError(f"{word!r} should be key=value, with no space around the sign")
    if key not in _READERS:
        hint = did_you_mean({"cpu": "cores", "memory": "mem"}.get(key, key), _READERS)
        raise ValueError(f"{key!r} is not a Juju constraint{hint}")
    if repeated:
        raise ValueError(f"{key!r} is given twice")
    if not value:
        return {} if key == "allocate-public-ip" else {key: ""}
    try:
        return {key: _READERS[key](value)}
    except ValueError as error:
        raise ValueError(f"{typed}={value[:60]!r} {error}") from None


def parse_constraints(text: str) -> Constraints:
    """Read one level of constraints.

    Args:
        text: Pairs with spaces between them, as in `cores=4 mem=8G`.

    Raises:
        ValueError: With every mistake.
    """
    values: dict[str, str] = {}
    seen: set[str] = set()
    faults = []
    for word in _WORD.findall(text):
        try:
            values |= _read_pair(word, seen)
        except ValueError as error:
            faults.append(str(error))
    if faults:
        raise ValueError("; ".join(faults))
    # Whether `arch` agrees with the type is known only from a catalog.
    overlap = [key for key in _SETTLED_BY_TYPE if key != "arch" and key in values]
    if "instance-type" in values and overlap:
        raise ValueError(f"ambiguous constraints: instance-type overlaps with {' and '.join(overlap)}")
    return Constraints(values)
