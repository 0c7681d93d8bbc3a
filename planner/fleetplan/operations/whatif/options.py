"""What the caller asks of a sweep."""

import math
import time
from dataclasses import dataclass, field

from fleetplan.solve.options import DEFAULT_OPTIONS, SearchOptions
from fleetplan_models.errors import InputError

# Of a time limit, the seconds kept for writing the answer.
_RESERVE = 0.3


@dataclass(frozen=True)
class SweepOptions:
    """How long a sweep may take, and where it runs.

    Attributes:
        search: Its `time_limit` bounds the whole sweep, and there is none by default. The rest is for each scenario.
        seconds_each: The time limit of one scenario, in place of the scenario file's.
        processes: How many scenarios are solved at once on this machine.
        scheduler: The address of a Dask scheduler, to solve them on its cluster instead.
    """

    search: SearchOptions = DEFAULT_OPTIONS
    seconds_each: float | None = None
    processes: int | None = None
    scheduler: str | None = None
    _created: float = field(default_factory=time.monotonic, init=False, repr=False)

    def __post_init__(self) -> None:
        given = {"time_limit": self.search.time_limit, "seconds_each": self.seconds_each, "processes": self.processes}
        for name, value in given.items():
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} should be a number above 0, not {value}")
        if self.scheduler is not None and self.processes is not None:
            raise InputError("both processes and scheduler are given; a cluster's size is its own, so keep one")

    @property
    def deadline(self) -> float:
        """When the last answer must be in, on the monotonic clock."""
        if self.search.time_limit is None:
            return math.inf
        started = self._created if self.search.started is None else self.search.started
        return started + self.search.time_limit - _RESERVE
