"""The keywords that every searching call shares, and the one object that carries them.

A public function declares `**keywords: Unpack[SearchKeywords]`, or a narrower or wider set, and passes them to
`SearchOptions.from_keywords`.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypedDict

from fleetplan.solve.clock import DEFAULT_SECONDS, Clock
from fleetplan.solve.params import DEFAULT_PARAMS, SearchParams
from fleetplan_models.errors import InputError
from fleetplan_models.goals import Ranks
from fleetplan_models.native import native
from fleetplan_models.plan import Progress


class TimeKeywords(TypedDict, total=False):
    """The keywords of any call that has a time limit. `SearchOptions` says what each means."""

    time_limit: float | None
    started: float | None


class SolverKeywords(TimeKeywords, total=False):
    """The keywords of a call that searches, but returns no plan."""

    seed: int
    workers: int | None
    repeatable: bool


class SearchKeywords(SolverKeywords, total=False):
    """The keywords of a call that returns a plan."""

    max_moves: int | None
    max_parallel: int | None
    on_progress: Callable[[Progress], None] | None


class PlanKeywords(SearchKeywords, total=False):
    """The keywords of a call that also lets the caller rank the goals."""

    goals: Ranks | None


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """What the caller asks of a search.

    Attributes:
        time_limit: Seconds for the whole call; 30 if None.
        started: The `time.monotonic()` that the limit counts from; the start of the call if None.
        seed: Seeds every random choice.
        workers: How many threads search; one for each available core if None.
        repeatable: Use one thread and count work instead of seconds, so that equal input gives an equal answer.
        max_moves: A cap on moves, in place of the policy's.
        max_parallel: A cap on the actions of one wave.
        on_progress: Called on the caller's thread as the plan or its bound improves.
        goals: Goals, or weights by goal, in rank order, in place of the policy's.
        params: Tuning and the time schedule. It is not a keyword of the public functions.
    """

    time_limit: float | None = None
    started: float | None = None
    seed: int = 0
    workers: int | None = None
    repeatable: bool = False
    max_moves: int | None = None
    max_parallel: int | None = None
    on_progress: Callable[[Progress], None] | None = None
    goals: Ranks | None = None
    params: SearchParams = DEFAULT_PARAMS

    def __post_init__(self) -> None:
        if not math.isfinite(self.seconds):
            raise InputError(f"time_limit should be a finite number, not {self.time_limit}")
        for name, count in {"workers": self.workers, "max_parallel": self.max_parallel}.items():
            if count is not None and count < 1:
                raise InputError(f"{name} should be at least 1, not {count}")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], accepted: type) -> Self:
        """Return the options that a public function was called with.

        Args:
            keywords: Its `**keywords`.
            accepted: The `TypedDict` that it declares for them.

        Raises:
            TypeError: For any other keyword, as a spelt-out signature would.
        """
        known = accepted.__annotations__
        if unknown := sorted(keywords.keys() - known):
            raise TypeError(f"unexpected keyword argument {unknown[0]!r}; the search keywords are {', '.join(known)}")
        return cls(**native(dict(keywords)))

    @property
    def seconds(self) -> float:
        """The time limit, with its default filled in."""
        return DEFAULT_SECONDS if self.time_limit is None else self.time_limit

    def start_clock(self) -> Clock:
        """Return the clock of the whole call."""
        return Clock(self.seconds, began=self.started, repeatable=self.repeatable)


DEFAULT_OPTIONS = SearchOptions()
