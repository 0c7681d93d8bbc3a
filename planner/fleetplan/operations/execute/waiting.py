"""Wait for something to happen: with a timeout that names what did not, and an end at Ctrl-C."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import Event

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 2.0
_PAUSE_GROWTH = 1.5
# Shorter waits are not worth a line.
_QUIET_SECONDS = 5.0


class ExecutionError(Exception):
    """Something cannot be done. `obstacles` lists the causes, where there are several."""

    def __init__(self, reason: str, obstacles: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.obstacles = tuple(obstacles)


class HaltedError(Exception):
    """The run was interrupted while a task waited."""


@dataclass(frozen=True)
class Waiter:
    """Polls, ever more slowly.

    Attributes:
        timeout: The longest wait for any one thing, in seconds.
        halt: Set when every wait is to end.
        tell: Gets the cause of a wait that lasts.
    """

    timeout: float
    halt: Event = field(default_factory=Event)
    tell: Callable[[str], None] = lambda _: None

    def until(self, obstacle: Callable[[], str | None]) -> None:
        """Return once `obstacle` names none. Raise ExecutionError with the last one if the time runs out."""
        if cause := self.at_most(self.timeout, obstacle):
            raise ExecutionError(f"{cause} (waited {self.timeout:g} s)")

    def at_most(self, seconds: float, obstacle: Callable[[], str | None]) -> str | None:
        """Wait for `obstacle` to name none, and return what it still names after `seconds`."""
        began, pause, told = time.monotonic(), _FIRST_PAUSE_SECONDS, None
        self.pause(0)
        while cause := obstacle():
            waited = time.monotonic() - began
            if waited >= seconds:
                break
            if waited >= _QUIET_SECONDS and cause != told:
                self.tell(cause)
                told = cause
            self.pause(min(pause, seconds - waited))
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE_SECONDS)
        return cause

    def pause(self, seconds: float) -> None:
        """Sleep, or raise HaltedError as soon as the run is interrupted."""
        if self.halt.wait(seconds):
            raise HaltedError
