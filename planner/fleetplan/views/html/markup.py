"""The templates. Every value put into them is escaped, with its control characters spelled out."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fleetplan.views.tables.costs import priced
from fleetplan_models.tabular.columns import TONES, money, signed_money
from fleetplan_models.text import number, percent, plain
from fleetplan_models.words import counted


def _harmless(value: object) -> object:
    return value if isinstance(value, Markup) else plain(value)


_ENVIRONMENT = Environment(
    loader=PackageLoader("fleetplan.views.html"),
    autoescape=True,
    finalize=_harmless,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(
    counted=counted,
    number=number,
    percent=percent,
    money=money,
    priced=priced,
    signed_money=signed_money,
    tone=lambda word: TONES.get(word, "plain"),
    # A share as a CSS or SVG length.
    extent=lambda share: f"{100 * min(max(share, 0), 1):.4g}%",
)


def render(template: str, **values: object) -> str:
    """Fill a template in."""
    return _ENVIRONMENT.get_template(template).render(values)
