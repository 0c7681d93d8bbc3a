"""Give a command the flags that it shares with others, in the flat signature that typer reads."""

import dataclasses
import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

import typer

from fleetplan.cli.logs import logging_to_stderr
from fleetplan.cli.options import Verbose

_CONTEXT = Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)
_VERBOSE = Parameter("verbose", Parameter.KEYWORD_ONLY, default=0, annotation=Verbose)


def _flags(parameter: Parameter) -> list[Parameter]:
    if dataclasses.is_dataclass(parameter.annotation) and isinstance(parameter.annotation, type):
        return list(inspect.signature(parameter.annotation).parameters.values())
    return [parameter.replace(kind=Parameter.KEYWORD_ONLY)]


def _argument(parameter: Parameter, given: dict[str, Any]) -> Any:
    group: Any = parameter.annotation
    if dataclasses.is_dataclass(parameter.annotation):
        return group(**{flag.name: given[flag.name] for flag in _flags(parameter)})
    return given[parameter.name]


def with_shared_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Return a command that also takes `-v`, and a flag for each field of any dataclass among its parameters.

    Args:
        command: The function of a module in `fleetplan.cli.commands`.
    """
    declared = inspect.signature(command).parameters.values()

    def run(*, context: typer.Context, verbose: int, **given: Any) -> None:
        # `-v` may stand before the command's name, or after it.
        with logging_to_stderr(context.find_root().params["verbose"] + verbose):
            command(**{parameter.name: _argument(parameter, given) for parameter in declared})

    flat = [_CONTEXT]
    for parameter in declared:
        flat += _flags(parameter)
    flat.append(_VERBOSE)
    run.__doc__ = command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    vars(run)["__signature__"] = inspect.Signature(flat)
    return run
