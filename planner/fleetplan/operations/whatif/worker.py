"""A sweep's child process: it reads pickled jobs from its parent, and writes one line of JSON for each."""

import os
import pickle
import sys
from contextlib import suppress

from fleetplan.operations.whatif.job import solve_job


def serve() -> None:
    """Answer jobs until the parent closes the pipe."""
    # Whatever a library prints must not end up among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError, BrokenPipeError):
        while True:
            answers.write(solve_job(pickle.load(sys.stdin.buffer)).encode() + b"\n")
            answers.flush()


if __name__ == "__main__":
    serve()
