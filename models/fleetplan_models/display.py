"""How fleets and answers are shown. The models state the interface, `Presenter`, and know no implementation of it."""

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from fleetplan_models.tabular.table import Table


class Presenter(Protocol):
    """Makes the tables, plots and notebook cells of a value."""

    def table(self, value: object, name: str | None) -> "Table":
        """Return the value's table of that name, or its main one."""

    def plot(self, value: object, kind: str | None, ax: "Axes | None") -> "Axes":
        """Draw the value's plot of that kind, or its main one."""

    def html(self, value: object) -> str:
        """Return the value as a notebook's cell shows it."""

    def text(self, value: object) -> str:
        """Return the value in one line."""


_chosen: Presenter | None = None


def present_with(presenter: Presenter) -> None:
    """Choose what presents every model.

    Args:
        presenter: The implementation. `import fleetplan` supplies its own.
    """
    global _chosen
    _chosen = presenter


def _presenter() -> Presenter:
    if _chosen is None:
        raise RuntimeError("tables and plots need `import fleetplan` first")
    return _chosen


class Shown:
    """Shows as HTML in a notebook."""

    def _repr_html_(self) -> str:
        return _presenter().html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # IPython stores a text form beside the HTML, and the repr of a large fleet runs to megabytes.
        printer.text(_presenter().text(self))


class Displayed(Shown):
    """Shows as tables in a notebook, converts to pandas, and plots."""

    def table(self, name: str | None = None) -> "Table":
        """Return one of its tables.

        Args:
            name: Which one; the main one by default. A wrong name lists the right ones.
        """
        return _presenter().table(self, name)

    def to_pandas(self, name: str | None = None) -> "DataFrame":
        """Return one of its tables as a DataFrame.

        Args:
            name: Which one, as for `table`.
        """
        return self.table(name).to_pandas()

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw one of its plots, and return the axes.

        Args:
            kind: Which one; the main one by default. A wrong kind lists the right ones.
            ax: Where to draw; a new figure by default.
        """
        return _presenter().plot(self, kind, ax)
