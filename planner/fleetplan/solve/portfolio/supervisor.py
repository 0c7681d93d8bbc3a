"""Run a search on a thread of its own, so that the caller's can take Ctrl-C and report progress."""

import logging
import time
from collections.abc import Callable
from threading import Event, Thread

from fleetplan.solve.incumbent import Incumbent
from fleetplan_models.plan import Progress

_log = logging.getLogger(__package__)
_POLL_SECONDS = 0.05
# A solver that runs on for this long after it was told to stop is taken to be hung.
_HUNG_SECONDS = 10.0
# A wrapper such as `uv run` can deliver one Ctrl-C twice, so another counts only after this long.
_INSIST_SECONDS = 2.0


class Supervisor:
    """Watches one search from the caller's thread, and joins it however it ends.

    The first Ctrl-C stops the search, and the caller goes on with the incumbent. Only a hung solver cannot be joined.
    It must not cost the user a plan that is in hand, so it is left behind with a warning, or at a second Ctrl-C.

    Args:
        incumbent: The search's. Its clock is stopped to end the search.
        work: The search itself.
        on_progress: Called on the caller's thread with the latest progress, whenever there is news.
    """

    def __init__(
        self, incumbent: Incumbent, work: Callable[[], None], on_progress: Callable[[Progress], None] | None
    ) -> None:
        self._incumbent = incumbent
        self._clock = incumbent.clock
        self._work = work
        self._on_progress = on_progress
        self._thread = Thread(target=self._run_work, name="fleetplan-search", daemon=True)
        self._launched = False
        self._ended = Event()
        self._failures: list[BaseException] = []
        self._steps_reported = 0
        self._interrupted_at: float | None = None
        self._overdue_seconds = 0.0

    def run(self) -> None:
        """Search to the end. The first error of an engine or of the callback is raised once the thread is joined."""
        while True:
            try:
                self._watch()
                break
            except KeyboardInterrupt:
                if self._user_insists():
                    raise
                self._clock.stop(interrupted=True)
            except BaseException as error:
                self._on_progress = None
                self._failures.append(error)
                self._clock.stop()
        self._clock.stop()
        if self._failures:
            raise self._failures[0]

    def _run_work(self) -> None:
        try:
            self._work()
        except BaseException as error:
            self._failures.append(error)
        finally:
            self._ended.set()

    def _watch(self) -> None:
        """Start the thread and wait for it. After an exception, another call takes up the wait."""
        if not self._launched:
            self._launched = True
            self._thread.start()
        while not self._ended.wait(_POLL_SECONDS) and self._thread.is_alive():
            self._halt_solvers()
            self._report()
            if self._overdue_seconds > _HUNG_SECONDS:
                _log.warning("a solver has not stopped after %.0f s; going on without it", _HUNG_SECONDS)
                self._incumbent.close()
                return
        if self._thread.ident is not None:
            self._thread.join()
        self._report()

    def _halt_solvers(self) -> None:
        # When this thread looks is a matter of chance, which may not steer a repeatable run.
        if self._clock.repeatable and not self._clock.interrupted and not self._failures:
            return
        if self._incumbent.finished:
            self._clock.stop()
        self._clock.halt_overdue()
        self._overdue_seconds = 0.0 if self._clock.left else self._overdue_seconds + _POLL_SECONDS

    def _report(self) -> None:
        steps = len(self._incumbent.progress)
        if self._on_progress and steps > self._steps_reported:
            self._steps_reported = steps
            self._on_progress(self._incumbent.progress[steps - 1])

    def _user_insists(self) -> bool:
        if self._interrupted_at is None:
            self._interrupted_at = time.monotonic()
        return time.monotonic() - self._interrupted_at > _INSIST_SECONDS
