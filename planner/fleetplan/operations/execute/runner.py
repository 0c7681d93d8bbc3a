"""Run waves one after another, and the tasks of each at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event, Lock

from fleetplan.importers.kubernetes.client import ApiError
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.driver import Driver
from fleetplan.operations.execute.waiting import ExecutionError, HaltedError, Waiter
from fleetplan_models.errors import InputError
from fleetplan_models.execution import Task, TaskReport


class Runner:
    """Hands tasks to a driver, and records each as it ends. After a failure it begins no more.

    Args:
        driver: What carries a task out.
        checklist: What is left, and where to record.
        waiter: The timeout.
        parallel: The most tasks under way at once.
        on_progress: Gets each task that waits, ends or fails, from one thread at a time.

    Attributes:
        reports: How each task ended, by its id.
    """

    def __init__(
        self,
        driver: Driver,
        checklist: Checklist,
        waiter: Waiter,
        parallel: int,
        on_progress: Callable[[TaskReport], None],
    ) -> None:
        self._driver, self._checklist, self._waiter = driver, checklist, waiter
        self._parallel, self._on_progress = parallel, on_progress
        self._failing = Event()
        self._reporting = Lock()
        self.reports: dict[str, TaskReport] = {}

    def run(self, last_wave: int) -> None:
        """Carry out all that is left, to the end of a wave. Raise ExecutionError at the first that fails."""
        with self._driver.session(self._checklist, self._waiter):
            while (left := self._checklist.left()) and left[0].wave <= last_wave:
                self._run_wave([task for task in left if task.wave == left[0].wave])

    def _run_wave(self, wave: Sequence[Task]) -> None:
        waiter = replace(self._waiter, tell=lambda cause: self._tell(wave[0], cause))
        for stage in self._driver.stages(self._checklist, wave, waiter):
            if str(wave[0].wave) not in self._checklist.recall("begun"):
                self._checklist.remember("begun", str(wave[0].wave))
            self._run_stage(stage)

    def _run_stage(self, stage: Sequence[Task]) -> None:
        # Leaving the block waits for the threads, so that what they finish is recorded even after Ctrl-C.
        with ThreadPoolExecutor(self._parallel) as pool:
            try:
                futures = [pool.submit(self._run_task, task) for task in stage]
                wait(futures)
            except BaseException:
                self._failing.set()
                self._waiter.halt.set()
                raise
        for future in futures:
            future.result()
        if self._failing.is_set():
            failed = next(report for report in self.reports.values() if report.status == "failed")
            raise ExecutionError(f"in wave {failed.task.wave}, could not {failed.task}: {failed.detail}")

    def _run_task(self, task: Task) -> None:
        if self._failing.is_set():
            return
        waiter = replace(self._waiter, tell=lambda cause: self._tell(task, cause))
        try:
            real_name = self._driver.carry_out(self._checklist, task, waiter)
            self._checklist.record(task, real_name)
            self._report(TaskReport(task=task, status="done", detail=real_name))
        except HaltedError:
            pass
        except (ExecutionError, ApiError, InputError) as error:
            self._failing.set()
            self._report(TaskReport(task=task, status="failed", detail=str(error)))
        except BaseException:
            self._failing.set()
            raise

    def _tell(self, task: Task, cause: str) -> None:
        with self._reporting:
            self._on_progress(TaskReport(task=task, status="waiting", detail=cause))

    def _report(self, report: TaskReport) -> None:
        with self._reporting:
            self.reports[report.task.id] = report
            self._on_progress(report)
