"""The command line: thin commands over the Python API."""

import atexit
import gc
import os
import sys
import time
from contextlib import suppress
from io import StringIO

from fleetplan.cli.status import Status


def _leave(statuses: list[int]) -> None:
    """Skip the interpreter's teardown, which is slow after a large fleet and unsafe beside a solver that overran."""
    for status in statuses:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status)


def main() -> None:
    """Run the command line, and end the process with its status."""
    # The interpreter's own start counts against --time-limit too, and so far it has only computed.
    started = time.monotonic() - time.process_time()
    # A large fleet is millions of long-lived objects, which the collector would otherwise walk again and again.
    gc.set_threshold(200_000, 50, 100)
    # Python leaves None for a stream that the caller closed, as with `2>&-`.
    sys.stdout, sys.stderr = sys.stdout or StringIO(), sys.stderr or StringIO()
    statuses: list[int] = []
    # Registered first, so that it runs after every library's own handler.
    atexit.register(_leave, statuses)
    try:
        from fleetplan.cli.app import app

        app(prog_name="fleetplan", started=started)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED)
    except SystemExit as end:
        if isinstance(end.code, int):
            statuses.append(end.code)
        raise
    except Exception:
        # Python's own status would be 1, which scripts read as "the answer is no".
        sys.excepthook(*sys.exc_info())
        statuses.append(Status.CRASHED)
        sys.exit(Status.CRASHED)
