"""Results as Markdown tables."""

import math
import re
from collections.abc import Iterable, Sequence

from benchmarks.peers.base import rank_direction
from benchmarks.results import OURS, Run, by_fleet

_HEADINGS = ("Planner", "Limit, s", "Took, s", "Peak MiB", "Result", "Bound", "Against ours", "Matched at, s", "Note")


def _text(cell: object) -> str:
    return re.sub(r"([\\|<>\[\]*])", r"\\\1", " ".join(str(cell).split()))


def markdown(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(map(_text, line))} |\n" for line in lines)


def _number(value: float | None, places: int = 3) -> str:
    return "" if value is None else f"{round(value, places):,.10g}"


def against(run: Run, ours: Run) -> str:
    """Say how a run stands to ours, in the first goal where the two differ."""
    for rank, (goal, value) in enumerate(run.goals.items()):
        if not math.isclose(value, own := ours.goals[goal]):
            amount = f"{abs(value / own - 1):.2%}" if own else _number(value)
            verdict = "worse" if rank_direction(goal) * (value - own) > 0 else "BETTER"
            return f"{amount} {verdict}{f' in {goal}' if rank else ''}"
    return "equal"


def matched_at(run: Run, ours: Run) -> float | None:
    """Return when our search first held a plan as good in the first goal, unless our final plan is not."""
    goal, value = next(iter(run.goals.items()))
    enough = rank_direction(goal) * value + 1e-9 * abs(value)
    if rank_direction(goal) * ours.goals[goal] > enough:
        return None
    return next((seconds for seconds, held in ours.progress if rank_direction(goal) * held <= enough), ours.seconds)


def _row(run: Run, ours: Run | None) -> list[str]:
    result = ", ".join(f"{goal} {_number(value)}" for goal, value in run.goals.items()) or run.outcome
    comparison = ["", ""]
    if ours and run.goals and run.planner != OURS:
        comparison = [against(run, ours), _number(matched_at(run, ours), 1) or "never"]
    spent = [_number(run.limit), _number(run.seconds, 1), _number(run.peak_mib, 0)]
    return [run.planner, *spent, result, _number(run.bound), *comparison, run.note]


def results_page(runs: Sequence[Run]) -> str:
    """Each peer is set against the valid run of fleetplan that had the least time."""
    sections = [f"Measured on {'; '.join(dict.fromkeys(run.machine for run in runs))}.\n"]
    for fleet, found in by_fleet(runs).items():
        ours = min((run for run in found if run.planner == OURS and run.goals), key=lambda run: run.limit, default=None)
        sections.append(f"## {_text(fleet)}\n\n{markdown(_HEADINGS, (_row(run, ours) for run in found))}")
    return "\n".join(sections)
