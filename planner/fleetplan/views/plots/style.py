"""What the plots share."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from fleetplan_models.text import number, plain

BEFORE, AFTER, AMBER, GREEN, PURPLE, RED = "#aab3c0", "#2b6cd4", "#e59a1f", "#22a06b", "#8d5fd3", "#d1453d"
_LONGEST_LABEL = 36


def label(name: object) -> str:
    """Return a name short enough for an axis. Draw it with `parse_math=False`, or a `$` starts a formula."""
    text = plain(name)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}\N{HORIZONTAL ELLIPSIS}{text[-half:]}"


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Label horizontal bars, the first at the top."""
    ax.set_yticks(range(len(names)), [label(name) for name in names], parse_math=False, usetex=False)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def figures(ax: Axes, which: str, *, whole: bool = False) -> None:
    """Write an axis's numbers in full, with no offset or exponent."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(round(value, 12))))


def finish(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    """Add the title, the axes' labels, and a legend if there are several series."""
    ax.set_title(plain(title), loc="left", parse_math=False, usetex=False)
    ax.set_xlabel(plain(x), parse_math=False, usetex=False)
    ax.set_ylabel(plain(y), parse_math=False, usetex=False)
    ax.spines[["top", "right"]].set_visible(False)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        for text in ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
            text.set(parse_math=False, usetex=False)


def nothing(ax: Axes, title: str, reason: str) -> None:
    """Say why a plot is empty, so that it is not taken for a plot of zeros."""
    ax.text(0.5, 0.5, reason, ha="center", va="center", transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    finish(ax, title)
