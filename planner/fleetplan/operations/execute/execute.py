"""`execute`: check a plan, show it, ask, and carry it out."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fleetplan.fleet.documents.plans import read_plan
from fleetplan.fleet.state.locate import state_path
from fleetplan.fleet.state.store import BusyError
from fleetplan.importers.kubernetes.client import ApiError, connect
from fleetplan.operations.apply.apply import last_wave_of
from fleetplan.operations.apply.journal import open_journal
from fleetplan.operations.apply.progress import progress_of
from fleetplan.operations.execute.checklist import Checklist
from fleetplan.operations.execute.command import Command, CommandDriver
from fleetplan.operations.execute.driver import Driver
from fleetplan.operations.execute.kubernetes.abort import Leftovers
from fleetplan.operations.execute.kubernetes.driver import KubernetesDriver
from fleetplan.operations.execute.runner import Runner
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from fleetplan.operations.load import read_sources
from fleetplan_models.custom import CustomRule
from fleetplan_models.errors import InputError
from fleetplan_models.execution import DEFAULT_PARALLEL, DEFAULT_TIMEOUT, Execution, TaskReport
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan

Words = str | Sequence[str]


@contextmanager
def _driver_for(context: str | None, run: Words | None, maintain_with: Words | None) -> Iterator[Driver]:
    command = None if run is None else Command(run, "--run")
    if context is not None:
        maintainer = None if maintain_with is None else Command(maintain_with, "--maintain-with")
        with connect(context) as api:
            yield KubernetesDriver(api, command, maintainer)
    elif maintain_with is not None:
        raise InputError("--maintain-with needs --context; without one, --run gets every action")
    elif command is None:
        raise InputError("say where to act: --context NAME for Kubernetes, or --run COMMAND for any other system")
    else:
        yield CommandDriver(command)


def _warnings_of(fleet: Fleet, plan: Plan) -> tuple[str, ...]:
    autoscalers = (
        f"{pool.autoscaler} may add or remove machines of pool {pool.name} meanwhile; the runbook says how"
        for pool in fleet.pools
        if pool.autoscaler
    )
    risks = (f"risk: {risk.message}" for risk in plan.risks)
    commitments = (f"make this yourself; it is recorded as made: {each.message}" for each in plan.new_commitments)
    return (*risks, *autoscalers, *commitments)


def _stopped(outcome: Execution, error: ExecutionError | ApiError, *, acted: bool) -> Execution:
    obstacles = error.obstacles if isinstance(error, ExecutionError) else ()
    warnings = getattr(error, "__notes__", ())
    status = "failed" if acted else "refused"
    return outcome.replace(status=status, reason=str(error), obstacles=obstacles, warnings=warnings)


@dataclass(frozen=True)
class _Run:
    """One call of `execute`, once its driver and its checklist are open. With no `confirm`, it is a dry run."""

    driver: Driver
    checklist: Checklist
    waiter: Waiter
    confirm: Callable[[Execution], bool] | None
    blank: Execution

    def carry_out(self, last_wave: int, parallel: int, on_progress: Callable[[TaskReport], None]) -> Execution:
        checklist, progress = self.checklist, self.checklist.progress
        outcome = self.blank.replace(done_before=len(checklist.done()), left=len(checklist.left()))
        if progress.refusal:
            return outcome.replace(reason=progress.refusal.reason, violations=progress.refusal.violations)
        if progress.finished or not progress.plan.has_changes:
            return outcome.replace(status="done")
        if progress.plan.waves and progress.waves_done >= last_wave:
            return outcome.replace(status="paused")
        preview = self._preview(outcome, last_wave)
        if preview.status != "preview" or self.confirm is None:
            return preview
        if not self.confirm(preview):
            return preview.replace(status="declined")
        return self._act(preview, Runner(self.driver, checklist, self.waiter, parallel, on_progress), last_wave)

    def _preview(self, outcome: Execution, last_wave: int) -> Execution:
        try:
            details, obstacles = self.driver.preview(self.checklist, self.waiter)
        except (ExecutionError, ApiError) as error:
            return _stopped(outcome, error, acted=False)
        due = (task for task in self.checklist.left() if task.wave <= last_wave)
        tasks = [TaskReport(task=task, detail=details.get(task.id)) for task in due]
        warnings = _warnings_of(self.checklist.progress.fleet, self.checklist.progress.plan)
        preview = outcome.replace(status="preview", tasks=tasks, warnings=warnings)
        if obstacles:
            reason = f"the plan cannot be carried out on {outcome.target} as it stands"
            return preview.replace(status="refused", reason=reason, obstacles=obstacles)
        return preview

    def _act(self, preview: Execution, runner: Runner, last_wave: int) -> Execution:
        try:
            runner.run(last_wave)
            outcome = preview.replace(status="paused" if self.checklist.left() else "done")
        except (ExecutionError, ApiError) as error:
            outcome = _stopped(preview, error, acted=True)
        if outcome.status == "done":
            self.checklist.finish()
        tasks = [runner.reports.get(planned.task.id, planned) for planned in preview.tasks]
        return outcome.replace(tasks=tasks, left=len(self.checklist.left()))

    def abort(self) -> Execution:
        if not isinstance(self.driver, KubernetesDriver):
            raise InputError("--abort needs --context; fleetplan leaves nothing of its own behind --run")
        try:
            leftovers = Leftovers(self.driver.api, self.checklist)
            preview = self.blank.replace(status="preview", cleanup=leftovers.survey(self.waiter))
        except (ExecutionError, ApiError) as error:
            return _stopped(self.blank, error, acted=False)
        if not preview.cleanup:
            return preview.replace(status="aborted")
        if self.confirm is None:
            return preview
        if not self.confirm(preview):
            return preview.replace(status="declined")
        try:
            leftovers.remove(self.waiter)
        except (ExecutionError, ApiError) as error:
            return _stopped(preview, error, acted=True)
        return preview.replace(status="aborted")


def _nobody_to_ask(_: Execution) -> bool:
    raise InputError("execute changes real machines: pass yes=True, or a `confirm` that is shown the steps first")


def execute(
    path: str | Path,
    plan: Plan | str | Path,
    *,
    context: str | None = None,
    run: Words | None = None,
    maintain_with: Words | None = None,
    yes: bool = False,
    confirm: Callable[[Execution], bool] = _nobody_to_ask,
    dry_run: bool = False,
    abort: bool = False,
    through_wave: int | None = None,
    parallel: int = DEFAULT_PARALLEL,
    timeout: float = DEFAULT_TIMEOUT,
    allow_partial: bool = False,
    on_progress: Callable[[TaskReport], None] = lambda _: None,
    env: str | None = None,
    rules: Sequence[CustomRule] = (),
) -> Execution:
    """Carry a plan out, and record each action in the fleet's state. Called again with the same plan, it carries on.

    Args:
        path: The fleet's file, folder or yah workspace.
        plan: The plan, or its file.
        context: The kubeconfig context of the Kubernetes cluster to act on.
        run: A command that gets each action as JSON. With `context`, it gets only purchases and releases.
        maintain_with: With `context`, a command that gets each machine that is to be maintained.
        yes: Whether to act without asking.
        confirm: Gets a preview of what will be done, and returns whether to go ahead.
        dry_run: Whether to return that preview, and change nothing.
        abort: Whether to remove what an unfinished run has left in the cluster, instead of going on.
        through_wave: The last wave to carry out.
        parallel: The most actions under way at once.
        timeout: The longest wait for any one thing, such as a command or a pod's readiness, in seconds.
        allow_partial: Whether to accept a plan that leaves replicas out.
        on_progress: Gets each action that waits, ends or fails, from another thread.
        env: The environment of a yah workspace.
        rules: Custom rules that the plan was made under.

    Raises:
        InputError: A file, a command, the context or an argument is wrong. Nothing was done.
        KeyboardInterrupt: After what had ended was recorded, and the Nodes that were closed were opened.
    """
    if parallel < 1 or not 0 < timeout < math.inf:
        raise InputError("parallel should be at least 1, and timeout a number of seconds above 0")
    plan = plan if isinstance(plan, Plan) else read_plan(plan)
    last_wave, file = last_wave_of(plan, through_wave), state_path(path, env)
    with ExitStack() as stack:
        driver = stack.enter_context(_driver_for(context, run, maintain_with))
        blank = Execution(status="refused", target=driver.target, state_file=str(file), waves=len(plan.waves or ()))
        if dry_run:
            sources = read_sources(Path(path), env=env, rules=rules)
            checklist = Checklist(progress_of(sources, plan, allow_partial=allow_partial), file)
        else:
            try:
                journal = stack.enter_context(
                    open_journal(path, plan, env=env, rules=rules, allow_partial=allow_partial)
                )
            except BusyError:
                return blank.replace(reason=f"another `fleetplan execute` or `apply` is at work on {file}")
            checklist = Checklist(journal.progress, file, journal)
        consent = (lambda _: True) if yes else confirm
        this = _Run(driver, checklist, Waiter(timeout), None if dry_run else consent, blank)
        return this.abort() if abort else this.carry_out(last_wave, parallel, on_progress)
