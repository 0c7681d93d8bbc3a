"""One self-contained page for a plan, a sweep or a forecast."""

from pathlib import Path

from fleetplan.fleet.formats.read import FilePath
from fleetplan.fleet.formats.write import write_atomically
from fleetplan.operations.plan.assemble import violations_of
from fleetplan.views.html.forecast_page import forecast_content
from fleetplan.views.html.forecast_summary import summarise_forecast
from fleetplan.views.html.markup import render
from fleetplan.views.html.plan_page import plan_content
from fleetplan.views.html.plan_summary import summarise_plan
from fleetplan.views.html.summary import Figure, Summary
from fleetplan.views.html.sweep_summary import summarise_sweep
from fleetplan.views.tables.costs import monthly
from fleetplan.views.tables.end_state import fleet_of, has_end_state
from fleetplan_models.comparison import Comparison
from fleetplan_models.errors import InputError
from fleetplan_models.forecast import Forecast
from fleetplan_models.plan import Plan
from fleetplan_models.tabular.escaping import markdown_text

# A comment on a pull request holds 65,536 characters.
_MARKDOWN_ROWS = 50
Subject = Plan | Comparison | Forecast


def heading(subject: Subject, title: str | None) -> tuple[str, Summary]:
    """Return a report's title and its summary."""
    if isinstance(subject, Comparison):
        return title or subject.title or "What if", summarise_sweep(subject)
    if isinstance(subject, Forecast):
        return title or subject.title or "Forecast", summarise_forecast(subject)
    return title or "Plan", summarise_plan(subject)


def html_report(subject: Subject, title: str | None = None) -> str:
    """Return the whole page, which needs no other file."""
    title, summary = heading(subject, title)
    if isinstance(subject, Plan):
        return render("plan.html", title=title, summary=summary, **plan_content(subject))
    if isinstance(subject, Forecast):
        return render("forecast.html", title=title, summary=summary, **forecast_content(subject))
    costs = [monthly(row.cost or 0) if row.succeeded else None for row in subject.rows]
    return render("sweep.html", title=title, summary=summary, rows=subject.rows, costs=costs, currency=subject.currency)


def _markdown_figure(figure: Figure) -> str:
    note = f", {markdown_text(figure.note)}" if figure.note else ""
    return f"- {markdown_text(figure.label)}: **{figure.value}**{note}\n"


def markdown_report(subject: Subject, title: str | None = None) -> str:
    """Return the summary and its tables, short enough for a pull request."""
    title, summary = heading(subject, title)
    figures = "".join(map(_markdown_figure, summary.figures))
    blocks = [
        f"## {markdown_text(title)}\n",
        f"**{summary.word}.** {markdown_text(summary.sentence)}\n",
        figures,
        *(
            f"### {markdown_text(table.title)}\n\n{table.to_markdown(_MARKDOWN_ROWS)}"
            for table in summary.tables.values()
        ),
    ]
    return "\n".join(filter(None, blocks))


def write_report(subject: Subject, path: FilePath, title: str | None = None) -> None:
    """Write the report of a plan that has been verified, of a sweep or of a forecast."""
    as_markdown = Path(path).suffix.lower() in (".md", ".markdown")
    write_atomically(path, (markdown_report if as_markdown else html_report)(subject, title))


def _require_valid(plan: Plan) -> None:
    if violations := violations_of(fleet_of(plan), plan):
        raise InputError(*(f"the plan breaks {each.rule}: {each.message}" for each in violations))


def save_report(subject: Subject, path: FilePath, *, title: str | None = None) -> None:
    """Write a plan, a sweep or a forecast as one HTML page.

    Args:
        subject: What to report on. A plan is verified first, so it must know its fleet.
        path: The file to write or replace. It gets Markdown if it ends in `.md`.
        title: The page's heading.

    Raises:
        InputError: If the plan breaks a rule.
    """
    if not isinstance(subject, Subject):
        raise TypeError(f"a report is of a Plan, a Comparison or a Forecast, not of a {type(subject).__name__}")
    if isinstance(subject, Plan) and has_end_state(subject):
        _require_valid(subject)
    write_report(subject, path, title)
