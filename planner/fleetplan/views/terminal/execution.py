"""What `execute` will do, is doing and has done, for people."""

from itertools import groupby

from rich.console import RenderableType
from rich.text import Text

from fleetplan.views.terminal.widgets import first, line, listing, more, paragraphs, section
from fleetplan_models.execution import Execution, Task, TaskReport
from fleetplan_models.words import counted

_OBSTACLE_ADVICE = "Mend that and run this again, or run it with --abort and then import and plan again"
_SHOWN = 20
_SHOWN_IN_A_WAVE = 50
_COLOURS = {"buy": "green", "start": "green", "stop": "red", "release": "red", "maintain": "yellow"}
_PROGRESS_COLOURS = {"planned": "dim", "waiting": "yellow", "done": "green", "failed": "bold red"}


def _subject(task: Task) -> str:
    if task.action == "buy":
        return f"{task.machine} ({', '.join(filter(None, (task.instance_type, task.zone, task.market, task.pool)))})"
    return f"{task.workload} on {task.machine}" if task.workload else task.machine


def _wave_view(number: int, reports: list[TaskReport], full: bool) -> RenderableType:
    shown = first(reports, _SHOWN_IN_A_WAVE, full)
    rows = [
        (
            (each.task.action, _COLOURS[each.task.action]),
            _subject(each.task),
            (each.detail or each.task.replica or "", "dim"),
        )
        for each in shown
    ]
    return section(f"Wave {number}", listing(rows), *more(len(reports) - len(shown), "action"))


def _waves(run: Execution, full: bool) -> list[RenderableType]:
    by_wave = groupby(run.tasks, key=lambda report: report.task.wave)
    return [_wave_view(number, list(reports), full) for number, reports in by_wave]


def _warnings(run: Execution) -> RenderableType | None:
    return listing([(("warning:", "bold yellow"), warning) for warning in run.warnings]) if run.warnings else None


def _cleanup(run: Execution) -> RenderableType | None:
    return section("Cleanup", *map(line, run.cleanup)) if run.cleanup else None


def _size(run: Execution) -> str:
    if run.cleanup:
        return counted(len(run.cleanup), "change")
    waves = len({report.task.wave for report in run.tasks})
    earlier = f" ({run.done_before:,} done before)" if run.done_before else ""
    return f"{counted(len(run.tasks), 'action')} in {counted(waves, 'wave')}{earlier}"


def intent_view(run: Execution, *, full: bool = False) -> RenderableType:
    """Show what is about to be done, and where."""
    closing = line(("To do: ", "bold"), f"{_size(run)}, through {run.target}.")
    return paragraphs(*_waves(run, full), _cleanup(run), _warnings(run), closing)


def progress_line(report: TaskReport, done: int, total: int) -> Text:
    """Say that a task waits, has ended or has failed."""
    task, status = report.task, (f"{report.status:<7}", _PROGRESS_COLOURS[report.status])
    detail = f": {report.detail}" if report.detail and report.detail != task.machine else ""
    return line((f"[{done}/{total}] wave {task.wave}  ", "dim"), status, f" {task}{detail}")


def _causes(run: Execution) -> list[RenderableType]:
    rows = [((each.rule, "bold red"), each.message) for each in run.violations]
    rows += [(("-", "bold red"), obstacle) for obstacle in run.obstacles]
    return [listing(rows[:_SHOWN]), *more(len(rows) - _SHOWN, "cause")] if rows else []


def _verdict(run: Execution) -> Text:
    done = counted(sum(1 for report in run.tasks if report.status == "done"), "action")
    recorded = f"carried out {done}, recorded in {run.state_file}."
    if run.status == "refused":
        advice = f" {_OBSTACLE_ADVICE}." if run.obstacles and run.done_before else ""
        return line(("Refused: ", "bold red"), f"{run.reason}. Nothing was done.{advice}")
    if run.status == "failed":
        way_on = _OBSTACLE_ADVICE if run.obstacles else "The same command carries on"
        left = f" {counted(run.left, 'action')} to go." if run.left else ""
        return line(("Stopped: ", "bold red"), f"{run.reason}.{left} {way_on}.")
    if run.status == "aborted":
        outcome = f"made {_size(run)}. Import again before you plan." if run.cleanup else "there was nothing to remove."
        return line(("Aborted: ", "bold yellow"), outcome)
    if run.status == "paused":
        return line(("Paused: ", "bold yellow"), f"{recorded} {counted(run.left, 'action')} to go.")
    if run.status == "done":
        return line(("Done: ", "bold green"), recorded if run.tasks else "the plan has no actions left.")
    return line(("Dry run: " if run.status == "preview" else "Declined: ", "bold yellow"), "nothing was done.")


def execution_view(run: Execution, *, dry_run: bool = False) -> RenderableType:
    """Say how a run ended. A dry run shows every step too."""
    steps = intent_view(run, full=True) if dry_run and (run.tasks or run.cleanup) else None
    return paragraphs(steps, *_causes(run), None if steps else _warnings(run), _verdict(run))
