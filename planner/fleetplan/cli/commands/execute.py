"""`fleetplan execute`."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import typer

from fleetplan.cli.fleets import plugin_rules
from fleetplan.cli.options import AllowPartial, Env, FleetPath, Json, PlanPath, Plugins
from fleetplan.cli.output import answer, tell
from fleetplan.cli.status import Status
from fleetplan_models.errors import InputError
from fleetplan_models.execution import DEFAULT_PARALLEL, DEFAULT_TIMEOUT, Execution, TaskReport


class _Dialogue:
    """Shows what will be done, asks, and follows it, on standard error."""

    def __init__(self, yes: bool) -> None:
        from fleetplan.views.terminal.widgets import Printer

        self._yes, self._printer = yes, Printer(sys.stderr)
        self._done = self._total = 0
        self.is_acting = False

    def confirm(self, preview: Execution) -> bool:
        from fleetplan.views.terminal.execution import intent_view

        if not self._yes and not (sys.stdin and sys.stdin.isatty()):
            raise InputError("there is no terminal to ask on; see the steps with --dry-run, and pass --yes to act")
        self._printer.print(intent_view(preview))
        self._done, self._total = preview.done_before, preview.done_before + len(preview.tasks)
        if not self._yes:
            typer.echo("Carry this out? [y/N] ", err=True, nl=False)
        self.is_acting = self._yes or sys.stdin.readline().strip().lower() in ("y", "yes")
        return self.is_acting

    def follow(self, report: TaskReport) -> None:
        from fleetplan.views.terminal.execution import progress_line

        if report.status == "done":
            self._done += 1
        # A reader that has gone away must not stop a move half-way.
        with suppress(OSError):
            self._printer.print(progress_line(report, self._done, self._total))


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """Let a cancelled job or a closed terminal clean up too. A signal that is ignored, as under nohup, stays so."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    taken = [each for each in known if signal.getsignal(each) == signal.SIG_DFL]
    for each in taken:
        signal.signal(each, signal.default_int_handler)
    try:
        yield
    finally:
        for each in taken:
            signal.signal(each, signal.SIG_DFL)


def command(
    fleet_path: FleetPath,
    plan_path: PlanPath,
    context_name: Annotated[
        str | None, typer.Option("--context", metavar="NAME", help="Act on the cluster of this kubeconfig context.")
    ] = None,
    run: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="COMMAND", help="Give it each action as JSON; with --context, purchases and releases."
        ),
    ] = None,
    maintain_with: Annotated[
        str | None,
        typer.Option("--maintain-with", metavar="COMMAND", help="With --context, give it each machine to maintain."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Act without asking.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print every step, and change nothing.")] = False,
    abort: Annotated[
        bool, typer.Option("--abort", help="Remove the copies, taints and cordons that a run has left.")
    ] = False,
    through_wave: Annotated[
        int | None, typer.Option("--through-wave", metavar="N", min=1, help="Stop after wave N.")
    ] = None,
    parallel: Annotated[
        int, typer.Option("--parallel", metavar="N", min=1, max=1024, help="At most N actions under way at once.")
    ] = DEFAULT_PARALLEL,
    timeout: Annotated[
        float, typer.Option("--timeout", metavar="SECONDS", help="The longest wait for a command, a pod or a Node.")
    ] = DEFAULT_TIMEOUT,
    allow_partial: AllowPartial = False,
    env: Env = None,
    plugins: Plugins = None,
    as_json: Json = False,
) -> None:
    """Carry a plan out, on Kubernetes or through a command of your own. It changes real machines."""
    from fleetplan.operations.execute.execute import execute
    from fleetplan.views.terminal.execution import execution_view

    dialogue = _Dialogue(yes)
    try:
        with _ending_as_on_ctrl_c():
            outcome = execute(
                fleet_path,
                plan_path,
                context=context_name,
                run=run,
                maintain_with=maintain_with,
                confirm=dialogue.confirm,
                dry_run=dry_run,
                abort=abort,
                through_wave=through_wave,
                parallel=parallel,
                timeout=timeout,
                allow_partial=allow_partial,
                on_progress=dialogue.follow,
                env=env,
                rules=plugin_rules(plugins),
            )
    except KeyboardInterrupt as interruption:
        if dialogue.is_acting:
            for message in getattr(
                interruption, "__notes__", ["What had ended is recorded. The same command carries on."]
            ):
                tell(message)
        raise
    answer(outcome, lambda: execution_view(outcome, dry_run=dry_run), as_json=as_json)
    raise typer.Exit(Status.DONE if outcome.succeeded else Status.NO)
