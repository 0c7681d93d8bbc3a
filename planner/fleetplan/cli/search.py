"""The flags that steer a search, declared once for every command that makes a plan."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fleetplan.cli.clock import started
from fleetplan.cli.options import MaxMoves, MaxParallel, Repeatable, Seed, TimeLimit, Workers
from fleetplan.cli.progress import live_progress

if TYPE_CHECKING:
    from fleetplan.solve.options import SearchKeywords


@dataclass(frozen=True, kw_only=True)
class SearchFlags:
    """A command with a parameter of this type gets each field as a flag."""

    max_moves: MaxMoves = None
    time_limit: TimeLimit = None
    seed: Seed = 0
    workers: Workers = None
    repeatable: Repeatable = False
    max_parallel: MaxParallel = None

    @contextmanager
    def watched(self) -> "Iterator[SearchKeywords]":
        """Yield the keywords of the search's options, and show its progress meanwhile."""
        with live_progress() as on_progress:
            yield {
                "max_moves": self.max_moves,
                "time_limit": self.time_limit,
                "seed": self.seed,
                "workers": self.workers,
                "repeatable": self.repeatable,
                "max_parallel": self.max_parallel,
                "on_progress": on_progress,
                "started": started(),
            }
