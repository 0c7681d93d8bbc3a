"""Tables and plots for the models. `fleetplan` registers the module that makes them, which loads on first use."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from fleetplan.views.tables.table import Table

_registered: list[str] = []


def register_views(module_name: str) -> None:
    """Name the module whose `table`, `plot`, `html` and `text` present the models."""
    _registered[:] = [module_name]


def _views() -> ModuleType:
    if not _registered:
        raise RuntimeError("tables and plots need `import fleetplan` first")
    return import_module(_registered[0])


class Shown:
    """Shows as HTML in a notebook."""

    def _repr_html_(self) -> str:
        return str(_views().html(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # IPython stores a text form beside the HTML, and the repr of a large fleet runs to megabytes.
        printer.text(_views().text(self))


class Displayed(Shown):
    """Shows as tables in a notebook, converts to pandas, and plots."""

    def table(self, name: str | None = None) -> "Table":
        """Return one of its tables, or the main one. A wrong name lists the right ones."""
        found: Table = _views().table(self, name)
        return found

    def to_pandas(self, name: str | None = None) -> "DataFrame":
        """Return one of its tables, or the main one, as a DataFrame."""
        return self.table(name).to_pandas()

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw one of its plots, or the main one, on `ax` or on a new figure. A wrong kind lists the right ones."""
        drawn: Axes = _views().plot(self, kind, ax)
        return drawn
