"""Exit statuses, the same for every command."""

from enum import IntEnum


class Status(IntEnum):
    """How a command ended."""

    DONE = 0
    NO = 1
    BAD_INPUT = 2
    OUT_OF_TIME = 3
    CHANGES = 4
    # A bug, or no memory left: EX_SOFTWARE.
    CRASHED = 70
    # As a shell reports SIGINT and SIGPIPE.
    INTERRUPTED = 130
    PIPE_CLOSED = 141
