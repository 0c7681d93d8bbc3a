"""Quality against time, one panel a fleet."""

import math
from collections.abc import Sequence
from itertools import accumulate

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.peers.base import rank_direction
from benchmarks.results import OURS, Run, by_fleet

_COLUMNS = 3
_EARLIEST = 0.1
_MARKERS = "osD^vPX"


def _panel(axes: Axes, runs: Sequence[Run], planners: Sequence[str]) -> None:
    goal = next(iter(runs[0].goals))
    better, tighter = (min, max) if rank_direction(goal) > 0 else (max, min)
    for run in runs:
        style, end = planners.index(run.planner), max(_EARLIEST, run.seconds or 0)
        times = [max(_EARLIEST, seconds) for seconds, _ in run.progress]
        values = list(accumulate((value for _, value in run.progress), better))
        axes.step(
            [*times, end],
            [*values, run.goals[goal]],
            where="post",
            color=f"C{style}",
            marker=_MARKERS[style % len(_MARKERS)],
            markevery=[-1],
            linewidth=2.5 if run.planner == OURS else 1.2,
            label=run.planner,
        )
    if bounds := [run.bound for run in runs if run.bound]:
        axes.axhline(tighter(bounds), color="grey", linestyle=":", label="proved bound")
    axes.set(xscale="log", xlabel="seconds", ylabel=f"{goal} ({'lower' if better is min else 'higher'} is better)")


def plot_quality(runs: Sequence[Run]) -> Figure:
    """Draw the valid runs, each as a line that ends in a marker."""
    fleets = by_fleet(run for run in runs if run.goals)
    planners = list(dict.fromkeys([OURS, *(run.planner for run in runs)]))
    rows = max(1, math.ceil(len(fleets) / _COLUMNS))
    columns = max(1, math.ceil(len(fleets) / rows))
    figure = Figure(figsize=(4.5 * columns, 3.2 * rows + 0.6), layout="constrained")
    legend: dict[str, Artist] = {}
    for position, (fleet, found) in enumerate(fleets.items(), 1):
        axes = figure.add_subplot(rows, columns, position)
        axes.set_title(fleet, parse_math=False)
        _panel(axes, found, planners)
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=2 * columns, frameon=False)
    return figure
