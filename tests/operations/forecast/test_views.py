"""A forecast's plots, cell and page, and a forecast's files where other files are wanted."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure

import fleetplan as fp
from fleetplan.views.html.page import html_report, markdown_report
from fleetplan.views.plots.catalog import PLOTS

pytestmark = pytest.mark.usefixtures("here")

NAME = "<b>$\\x$"
FLEET = {
    "currency": "EUR",
    "instance_types": [{"name": "s", "provider": "p", "price": 1, "max_count": 4, "allocatable": {"cpu": 2}}],
    "commitments": [{"name": NAME, "instance_type": "s", "count": {"min": 0, "max": 3}, "price": 0.5}],
    "workloads": [{"name": "web", "replicas": 2, "requests": {"cpu": 2}}],
}


def doubling(months, **rest):
    return fp.forecast(fp.Fleet(**FLEET), {"months": months, "growth": [{"name": "web", "per_month": 1}], **rest})


def drawn(found, kind):
    ax = found.plot(kind, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    return ax


def test_the_plots_and_the_page_show_the_figures():
    found = doubling(2)
    assert [bar.get_height() for bar in drawn(found, "cost").patches] == [730, 1825]
    assert [bar.get_height() for bar in drawn(found, "cover").patches] == [2, 3, 0, 1]
    assert drawn(found, "sensitivity").lines[1].get_xydata().tolist() == [[2, 2555]]
    assert all("in EUR" in drawn(found, kind).get_ylabel() for kind in PLOTS[fp.Forecast])
    for shown in (html_report(found), found._repr_html_(), markdown_report(found)):
        assert "2,555.00" in shown and "in EUR" in shown and NAME not in shown


def test_a_month_with_no_plan_is_marked_and_not_free():
    found = doubling(3, futures=[{"name": NAME}, {"name": "flat", "growth": []}])
    assert "no plan" in drawn(found, "cost").get_legend_handles_labels()[1]
    assert drawn(found, "sensitivity").texts[0].get_text() == "no total (infeasible)"
    page = html_report(found)
    assert "Month 3: no plan" in page and "Why month 3 has no plan" in page and "max_count" in page


def test_report_takes_a_forecast_file_or_its_answer_and_other_commands_name_them(run):
    Path("f.json").write_text(fp.Fleet(**FLEET).model_dump_json(exclude_unset=True))
    Path("year.toml").write_text('fleet = "f.json"\nmonths = 1')
    assert run("forecast", "year.toml", "--out", "saved.json").exit_code == 0
    for source in ("year.toml", "saved.json"):
        assert run("report", source, "--out", f"{source}.html").exit_code == 0
        assert "730.00 EUR" in Path(f"{source}.html").read_text()
    for words, said in (
        ("plan year.toml", "is a forecast file"),
        ("plan saved.json", "is a saved forecast"),
        ("whatif year.toml", "fleetplan forecast"),
        ("forecast saved.json", "fleetplan report"),
        ("report f.json saved.json", "needs no fleet"),
    ):
        result = run(*words.split())
        assert result.exit_code == 2 and said in " ".join(result.stderr.split())
