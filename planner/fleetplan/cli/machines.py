"""The flags that choose machines by what they are."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

import typer

from fleetplan.cli.options import split_commas
from fleetplan_models.errors import Diagnostic, InputError

Pools = Annotated[list[str] | None, typer.Option("--pool", metavar="POOL", help="Machines of this pool. May repeat.")]
Zones = Annotated[list[str] | None, typer.Option("--zone", metavar="ZONE", help="Machines in this zone. May repeat.")]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="Machines with this label. May repeat.")
]


def parse_names(given: Sequence[str] | None, flag: str) -> list[str]:
    """Return the values of a flag that may repeat, or list them with commas.

    Args:
        given: What followed each use of the flag.
        flag: Its name. An empty value, as from an unset shell variable, is an error, lest it widen the choice.
    """
    if not all(map(split_commas, given or ())):
        raise InputError(Diagnostic(field=flag, message="is empty"))
    return [name for text in given or () for name in split_commas(text)]


def parse_labels(given: Sequence[str] | None) -> dict[str, list[str]]:
    """Return the values that `--label` was `given` for each key."""
    labels = defaultdict(list)
    for pair in parse_names(given, "--label"):
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(Diagnostic(field="--label", message=f"{pair!r} should be KEY=VALUE"))
        labels[key.strip()].append(value.strip())
    return dict(labels)
