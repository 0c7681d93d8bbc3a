"""End bad input, a full disk, a closed pipe and Ctrl-C with a message and a status, never a traceback."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

import typer

from fleetplan.cli.output import print_diagnostics, print_json
from fleetplan.cli.status import Status
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.extras import MissingExtraError


def describe_os_error(error: OSError) -> Diagnostic:
    """Return the system's reason, with the file if it names one."""
    return Diagnostic(message=error.strerror or str(error), file=error.filename and str(error.filename))


def _describe_misuse(error: typer.TyperException) -> Diagnostic:
    context = getattr(error, "ctx", None)
    hint = f" (see `{context.command_path} --help`)" if context else ""
    return Diagnostic(message=" ".join(error.format_message().split()).rstrip(".") + hint)


def _abandon_stdout() -> None:
    """Drop what is still buffered, or the interpreter fails on it again as it exits."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(errors: Sequence[Diagnostic], status: Status, as_json: bool) -> NoReturn:
    with suppress(OSError):
        print_diagnostics("error", errors)
    try:
        if as_json:
            print_json({"errors": errors, "warnings": []})
        sys.stdout.flush()
    except OSError:
        _abandon_stdout()
    raise typer.Exit(status)


@contextmanager
def clean_exit(as_json: bool) -> Iterator[None]:
    """Turn each expected fault into a message, also as JSON if `as_json`, and an exit status."""
    try:
        yield
    except InputError as error:
        _fail(error.errors, Status.BAD_INPUT, as_json)
    except MissingExtraError as error:
        _fail([Diagnostic(message=str(error))], Status.BAD_INPUT, as_json)
    except typer.TyperException as error:
        _fail([_describe_misuse(error)], Status.BAD_INPUT, as_json)
    except BrokenPipeError:
        _abandon_stdout()
        raise typer.Exit(Status.PIPE_CLOSED) from None
    except OSError as error:
        _fail([describe_os_error(error)], Status.BAD_INPUT, as_json)
    except KeyboardInterrupt:
        _fail([Diagnostic(message="interrupted")], Status.INTERRUPTED, as_json)
