"""`-v` and `-vv`: the `fleetplan` logger on standard error."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fleetplan.cli.clock import started
from fleetplan.cli.output import tell


class _StandardError(logging.Handler):
    """Writes each record as one line, in which the names that users chose stay text."""

    def __init__(self) -> None:
        super().__init__()
        # Solver threads do not see the command's context.
        self._began = started()

    def emit(self, record: logging.LogRecord) -> None:
        seconds = time.monotonic() - self._began
        part = record.name.removeprefix("fleetplan.")
        # A log that cannot be written must not cost the answer.
        with suppress(OSError):
            tell(f"{seconds:7.2f}s {record.levelname.lower():<5} {part}: {self.format(record)}")


@contextmanager
def logging_to_stderr(verbosity: int) -> Iterator[None]:
    """Show the log while a command runs.

    Args:
        verbosity: How many times `-v` was given: once for INFO, more for DEBUG.
    """
    if not verbosity:
        yield
        return
    logger, handler = logging.getLogger("fleetplan"), _StandardError()
    level_before = logger.level
    logger.setLevel(logging.INFO if verbosity == 1 else logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level_before)
