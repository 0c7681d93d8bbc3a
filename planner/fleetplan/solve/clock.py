"""One deadline for everything: by the wall, or by counted work where a run must be repeatable."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

DEFAULT_SECONDS = 30.0


@dataclass
class _Shared:
    """What a clock has in common with all its parts."""

    began: float
    # Seconds of counted work; None when the wall counts.
    work: float | None
    interrupted: bool = False
    stoppers: set[Callable[[], None]] = field(default_factory=set)


class Clock:
    """Seconds since the start, and an end. A `part` ends no later than its parent, and stops with it.

    Args:
        seconds: When it ends.
        began: The start, as a `time.monotonic()`; now if None.
        repeatable: Whether it counts the work that is charged to it, instead of the time that passes.
    """

    def __init__(self, seconds: float, *, began: float | None = None, repeatable: bool = False) -> None:
        self._shared = _Shared(time.monotonic() if began is None else began, 0.0 if repeatable else None)
        self._parent: Clock | None = None
        self._end = seconds
        self._stopped = False

    @property
    def repeatable(self) -> bool:
        return self._shared.work is not None

    @property
    def now(self) -> float:
        return time.monotonic() - self._shared.began if self._shared.work is None else self._shared.work

    @property
    def left(self) -> float:
        if self._stopped:
            return 0.0
        own = max(0.0, self._end - self.now)
        return min(own, self._parent.left) if self._parent else own

    @property
    def interrupted(self) -> bool:
        """Whether the user has asked, by Ctrl-C, for the best so far."""
        return self._shared.interrupted

    def part(self, seconds: float) -> "Clock":
        """Return a clock that ends this many `seconds` from now."""
        child = Clock(self.now + seconds)
        child._shared, child._parent = self._shared, self
        return child

    def share(self, share: float) -> "Clock":
        """Return a clock that ends after this `share` of the time left."""
        return self.part(share * self.left)

    def end_at(self, seconds: float) -> None:
        """Move the end to this many `seconds` from the start."""
        self._end = seconds

    def charge(self, seconds: float) -> None:
        """Count work, in about the `seconds` that it takes one core. Only a repeatable clock heeds it."""
        if self._shared.work is not None:
            self._shared.work += seconds

    def stop(self, *, interrupted: bool = False) -> None:
        """End now, and halt the solvers that run on this clock. `interrupted` tells every clock of the call why."""
        self._stopped = True
        self._shared.interrupted |= interrupted
        self.halt_overdue()

    def halt_overdue(self) -> None:
        """Halt the solvers whose clocks have ended before the limit that they were given."""
        for stopper in list(self._shared.stoppers):
            stopper()

    @contextmanager
    def halting(self, halt: Callable[[], object]) -> Iterator[None]:
        """Have `halt` called, from another thread, if this clock ends while a solver runs."""

        def stopper() -> None:
            if not self.left:
                halt()

        self._shared.stoppers.add(stopper)
        try:
            yield
        finally:
            self._shared.stoppers.discard(stopper)


def command_clock(time_limit: float | None, started: float | None, repeatable: bool = False) -> Clock:
    """Return the clock of a whole command, which began at `started` on the monotonic clock."""
    return Clock(DEFAULT_SECONDS if time_limit is None else time_limit, began=started, repeatable=repeatable)
