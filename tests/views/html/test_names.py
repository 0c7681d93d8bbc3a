"""Whatever a name holds, it stays text."""

import csv
import io
from functools import cache

import pytest
from markdown_it import MarkdownIt

import fleetplan as fp
from fleetplan.views.html.page import html_report, markdown_report
from fleetplan.views.tables.catalog import TABLES
from fleetplan.views.terminal.plan import plan_view
from fleetplan_models.tabular.columns import Column
from fleetplan_models.tabular.escaping import markdown_text
from fleetplan_models.tabular.table import Table
from fleetplan_models.text import plain
from support.pages import CHEAPER, HOPELESS, SIZE, TOO_DEAR, Page, sweep_of
from support.views import as_text

NAMES = [
    "</title></svg><script>alert(1)</script>",
    "\" onmouseover='x' <!-- &amp; {{ 7*7 }}",
    "a|b `c` **d** _e_ ~~f~~ ![g](h) \\",
    "[bold red]x[/] \x1b[2J\r\n# y\u202e",
    '=1+1,"=2"',
]
HARMLESS = "x"
each_name = pytest.mark.parametrize("name", NAMES)
markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


@cache
def plan_named(name):
    """A plan in which every name that a user chooses starts with this one."""
    size = SIZE | {name: 4}
    where = {"zone": name, "provider": name, "allocatable": size}
    fleet = fp.Fleet(
        machines=[{"name": f"{name}0", "price": 3, **where}],
        instance_types=[{"name": name, "price": 1, **where}],
        commitments=[{"instance_type": name, "count": 1, "price": 0.5}],
        services={name: {}},
        workloads=[{"name": name, "service": name, "requests": {name: 1}, "running": [f"{name}0"]}],
        policy={"goals": ["cost"]},
    )
    # The search's own steps vary from run to run.
    return fp.plan(fleet, time_limit=120, workers=1).model_copy(update={"progress": ()})


def subjects(name):
    causes = [{"rule": name, "workload": name, "message": name, "file": name}]
    texts = {"description": name, "values": {name: name}}
    return [
        plan_named(name),
        fp.Plan(status="infeasible", conflict=causes, remedies=[{"kind": name, "message": name}]),
        sweep_of(CHEAPER | texts | {"name": name}, HOPELESS | {"cause": name}, TOO_DEAR | {"unmet": [name]}),
    ]


def shown(name):
    fleet = plan_named(name).fleet
    return [*subjects(name), fleet, fp.explain(fleet, name), plan_named(name).table("actions")]


def elements(html):
    return sorted(tag for tag, _ in Page(html).elements)


def attributes(html):
    # A long cell has a class that a short one lacks.
    return {name for _, found in Page(html).elements for name in found} | {"class"}


def assert_only_text_differs(hostile, harmless, name):
    assert elements(hostile) == elements(harmless) and attributes(hostile) == attributes(harmless)
    assert plain(name) in Page(hostile).text
    assert not set("\x1b\r\u202e") & set(hostile)


@each_name
def test_in_a_page_and_its_svg(name):
    for hostile, harmless in zip(subjects(name), subjects(HARMLESS), strict=True):
        assert_only_text_differs(html_report(hostile, name), html_report(harmless, HARMLESS), name)


@each_name
def test_in_a_notebook(name):
    for hostile, harmless in zip(shown(name), shown(HARMLESS), strict=True):
        assert_only_text_differs(hostile._repr_html_(), harmless._repr_html_(), name)
        assert "mathjax_ignore" in Page(hostile._repr_html_()).elements[0][1]["class"]


@each_name
def test_in_markdown(name):
    for hostile, harmless in zip(subjects(name), subjects(HARMLESS), strict=True):
        pages = markdown(markdown_report(hostile, name)), markdown(markdown_report(harmless, HARMLESS))
        assert_only_text_differs(*pages, name)


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("web-1.eu", "web-1.eu"),
        ("@team #12", "@&#8288;team #&#8288;12"),
        ("https://example.org www.example.org", r"https\://example.org www\.example.org"),
        ("$x$ :smile:", r"\$x\$ \:smile:"),
        ("title #", r"title \#"),
    ],
)
def test_markdown_mentions_nobody_and_links_nowhere(name, written):
    assert markdown_text(name) == written


@each_name
def test_in_a_terminal(name):
    plan = plan_named(name)
    text = as_text(plan_view(plan.fleet, plan))
    assert plain(name) in text and not set("\x1b\r\u202e") & set(text)


@each_name
def test_in_every_csv(name):
    for value in shown(name)[:-1]:
        for table in map(value.table, TABLES[type(value)]):
            lines = list(csv.reader(io.StringIO(table.to_csv())))
            assert [len(line) for line in lines] == [len(table.columns)] * (len(table) + 1)
            assert [cell for line in lines for cell in line if cell.startswith("=")] == []


def test_csv_guards_formulas_and_leaves_numbers():
    rows = [(text, -1.5) for text in ("=A1", "+1", "-x", "@SUM(1)", "  =A1", "\t=A1", "a;=A1", "a-b")]
    written = Table("", [Column("name"), Column("change", "change")], rows).to_csv()
    cells = ["'=A1", "'+1", "'-x", "'@SUM(1)", "'  =A1", r"'\t=A1", "a;'=A1", "a-b"]
    assert written.splitlines() == ["name,change", *(f"{cell},-1.5" for cell in cells)]
