"""The views, as the `Presenter` that the models ask for."""

from typing import TYPE_CHECKING

from fleetplan_models.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fleetplan_models.tabular.table import Table


class Views:
    """Imports each view on first use, since `import fleetplan` makes one of these."""

    def table(self, value: object, name: str | None) -> "Table":
        from fleetplan.views.tables.catalog import table

        return table(value, name)

    def plot(self, value: object, kind: str | None, ax: "Axes | None") -> "Axes":
        require_extra("matplotlib", "notebook")
        from fleetplan.views.plots.catalog import draw

        return draw(value, kind, ax)

    def html(self, value: object) -> str:
        from fleetplan.views.html.notebook import html

        return html(value)

    def text(self, value: object) -> str:
        from fleetplan.views.html.notebook import text

        return text(value)
