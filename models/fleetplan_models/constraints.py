"""The two constraint languages, and what folding their layers gives."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, StrictStr

from fleetplan_models.base import Model, instead_of
from fleetplan_models.errors import did_you_mean
from fleetplan_models.quantities import mebibytes, millicores

Kind = Literal["portable", "provider"]
# Each portable size, and the resource of `nominal` that it reads.
PORTABLE_SIZES = {"cpu": "cpu", "mem": "memory", "root-disk": "disk"}
PORTABLE_KEYS = (*PORTABLE_SIZES, "arch")
PROVIDER_KEYS = ("instance-type", "zone", "arch")


def parse_pairs(text: str) -> dict[str, str]:
    """Split `key=value key=value`. An empty value clears its key."""
    pairs: dict[str, str] = {}
    for word in text.split():
        key, equals, value = word.partition("=")
        if not key or not equals:
            raise ValueError(f"{word!r} should be key=value, with no space around the sign")
        if re.search(r"[,;][\w-]+=", value):
            raise ValueError(f"{word!r} holds several constraints; separate them with spaces")
        key = "cpu" if key == "cores" else key
        if key in pairs:
            raise ValueError(f"{key!r} is given twice")
        pairs[key] = value
    return pairs


def portable_size(key: str, value: str) -> int:
    return millicores(value) if key == "cpu" else mebibytes(value, default_unit="m")


def _portable(text: str) -> str:
    faults = []
    for key, value in parse_pairs(text).items():
        if key not in PORTABLE_KEYS:
            hint = did_you_mean(key, PORTABLE_KEYS) if key not in PROVIDER_KEYS else ""
            hint = hint or "; a provider's own key belongs in provider_constraints"
            faults.append(f"{key!r} is not a portable constraint ({', '.join(PORTABLE_KEYS)}){hint}")
        elif value and key in PORTABLE_SIZES:
            try:
                portable_size(key, value)
            except ValueError as error:
                faults.append(f"{key}: {error}")
    if faults:
        raise ValueError("; ".join(faults))
    return text


def _provider(text: str) -> str:
    parse_pairs(text)
    return text


class Layer(Model):
    """One layer of constraints, in one language or the other."""

    constraints: Annotated[StrictStr, AfterValidator(_portable)] | None = None
    # Its legal keys depend on the machines' `provider_spec`, so the fleet checks them.
    provider_constraints: Annotated[
        Annotated[StrictStr, AfterValidator(_provider)] | None, instead_of("constraints", "a layer speaks one language")
    ] = None


class DroppedKey(Model):
    """A constraint that one layer set, and an inner layer took away."""

    key: str
    value: str
    set_by: str
    dropped_by: str
    how: Literal["overridden", "cleared", "replaced"]


class Resolution(Model):
    """A workload's layers folded: `defaults`, `services.NAME`, `workloads.NAME`, then `command line`."""

    kind: Kind = "portable"
    constraints: dict[str, str]
    set_by: dict[str, str]
    dropped: tuple[DroppedKey, ...] = ()


class Compatibility(Resolution):
    """The answer of `resolve`: the folded layers, and what is compatible with them."""

    workload: str
    machines: tuple[str, ...]
    instance_types: tuple[str, ...] = ()
