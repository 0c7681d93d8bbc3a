"""`--run`: the user's own command, started once for each action, with no shell."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from tempfile import TemporaryFile
from typing import IO

from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.driver import Preview
from fleetplan.operations.execute.waiting import ExecutionError, HaltedError, Waiter
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.execution import Task
from fleetplan_models.limits import MAX_NAME_LENGTH

# How long a command has to end once it is told to.
_GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.1
_TAIL_BYTES = 65_536
_LINES_SHOWN = 3
_CHARACTERS_SHOWN = 500


def _words_of(command: str | Sequence[str], flag: str) -> list[str]:
    try:
        words = shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command))
    except ValueError as error:
        raise InputError(Diagnostic(field=flag, message=f"cannot be split into words: {error}".lower())) from None
    if not words:
        raise InputError(Diagnostic(field=flag, message="is empty; name a program"))
    if "=" in words[0] and not shutil.which(words[0]):
        raise InputError(Diagnostic(field=flag, message="runs with no shell; export a variable beforehand"))
    if not shutil.which(words[0]):
        local = os.path.isfile(words[0]) and not os.path.dirname(words[0])  # noqa: PTH113, PTH120
        hint = f"; for the file in this folder, write ./{words[0]}" if local else ""
        raise InputError(Diagnostic(field=flag, message=f"{words[0]!r} is not found, or is not executable{hint}"))
    return words


def _last_lines(stream: IO[bytes]) -> list[str]:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return stream.read().decode(errors="replace").strip().splitlines()


def _name_in(lines: Sequence[str]) -> str | None:
    """Return the `name` of the JSON object that ends a command's output, on one line or on several."""
    opening = max((at for at, line in enumerate(lines) if line.startswith("{")), default=len(lines))
    try:
        name = json.loads("\n".join(lines[opening:])).get("name")
    except ValueError:
        return None
    if name is None or (isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH):
        return name
    raise ExecutionError(f"the command's `name` should be text of 1 to {MAX_NAME_LENGTH} characters")


def _end(process: subprocess.Popen[bytes], first: signal.Signals) -> None:
    """Ask a command and its children to end, and after a while make them."""
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, first)
            process.wait(_GRACE_SECONDS)
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Command:
    """A program and its arguments. Only the program is ever shown, since an argument may be a token.

    Args:
        command: Its words, or a line to split as a shell would.
        flag: The option that gave it, for errors.

    Raises:
        InputError: There is no such program.
    """

    def __init__(self, command: str | Sequence[str], flag: str) -> None:
        self._words = _words_of(command, flag)
        self.program = self._words[0]

    def __call__(self, task: Task, waiter: Waiter) -> str | None:
        """Run it on a task, and return the real name that it gives to what it bought or started."""
        # Files, not pipes: a server that the command leaves running would hold a pipe open.
        with TemporaryFile() as given, TemporaryFile() as printed, TemporaryFile() as complaints:
            given.write(task.model_dump_json(exclude_none=True).encode() + b"\n")
            given.seek(0)
            try:
                process = subprocess.Popen(
                    self._words, stdin=given, stdout=printed, stderr=complaints, start_new_session=True
                )
            except OSError as error:
                raise ExecutionError(f"{self.program} cannot be started: {error.strerror}") from None
            if failure := self._failure(process, waiter):
                said = " / ".join((_last_lines(complaints) or _last_lines(printed))[-_LINES_SHOWN:])
                raise ExecutionError(f"{self.program} {failure}{': ' if said else ''}{said[-_CHARACTERS_SHOWN:]}")
            return _name_in(_last_lines(printed)) if task.action in ("buy", "start") else None

    def _failure(self, process: subprocess.Popen[bytes], waiter: Waiter) -> str | None:
        """Wait for the command, and say how it failed. One that had to be told to end never counts as done."""
        deadline = time.monotonic() + waiter.timeout
        while process.poll() is None:
            if waiter.halt.is_set():
                _end(process, signal.SIGINT)
                raise HaltedError
            if time.monotonic() > deadline:
                _end(process, signal.SIGTERM)
                return f"did not end within {waiter.timeout:g} s"
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
        if process.returncode < 0:
            return f"was ended by signal {-process.returncode}"
        return f"exited with status {process.returncode}" if process.returncode else None


class CommandDriver:
    """Gives every action to one command."""

    def __init__(self, command: Command) -> None:
        self._command = command
        self.target = f"the command {command.program}"

    def preview(self, checklist: Checklist, waiter: Waiter) -> Preview:
        return Preview(details={})

    def session(self, checklist: Checklist, waiter: Waiter) -> AbstractContextManager[None]:
        return nullcontext()

    def stages(self, checklist: Checklist, wave: Sequence[Task], waiter: Waiter) -> Iterator[Sequence[Task]]:
        yield wave

    def carry_out(self, checklist: Checklist, task: Task, waiter: Waiter) -> str | None:
        return self._command(task, waiter)
