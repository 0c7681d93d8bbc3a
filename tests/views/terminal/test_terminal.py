from decimal import Decimal
from io import BytesIO, StringIO, TextIOWrapper

import pytest

from fleetplan.views.terminal.progress import progress_line
from fleetplan.views.terminal.widgets import Printer, line, listing, section, table
from fleetplan_models.plan import Progress
from fleetplan_models.text import amount_of_money, number, percent
from fleetplan_models.words import listed
from support.views import as_text

AWKWARD = "[bold]a[/] :smile: \x1b[2J\n\u202e"
SPELLED = r"[bold]a[/] :smile: \x1b[2J\n\u202e"


class Terminal(StringIO):
    def isatty(self):
        return True


@pytest.fixture
def on_terminal(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")

    def draw(view):
        Printer(stream := Terminal()).print(view)
        return stream.getvalue()

    return draw


@pytest.mark.parametrize(
    "view",
    [
        line(AWKWARD),
        line((AWKWARD, "red")),
        section(AWKWARD),
        table([AWKWARD], []),
        table([""], [[AWKWARD]]),
        listing([[AWKWARD]] * 300),
    ],
)
def test_users_text_stays_text(view):
    assert set(as_text(view).splitlines()) == {SPELLED}


def test_colour_only_on_a_terminal_without_no_color(on_terminal, monkeypatch):
    view = line(("x", "red"))
    assert as_text(view) == "x\n"
    assert "\x1b[31m" in on_terminal(view)
    monkeypatch.setenv("NO_COLOR", "1")
    assert on_terminal(view) == "x\n"


def test_a_narrow_terminal_wraps_and_loses_nothing_while_a_pipe_never_wraps(on_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    view = section("t", listing([("rule", "x" * 100)]))
    drawn = on_terminal(view)
    assert drawn.count("x") == 100
    assert max(map(len, drawn.splitlines())) <= 30
    assert as_text(view) == f"t\n  rule  {'x' * 100}\n"


def test_a_long_listing_lines_up_as_a_short_one_does():
    rows = [("a", "bb", "c"), ("aaa", "b", "cc")]
    assert as_text(listing(rows * 150)) == as_text(listing(rows)) * 150


def test_a_stream_that_cannot_encode_a_name_gets_its_escape():
    stream = TextIOWrapper(BytesIO(), encoding="ascii")
    Printer(stream).print(line("tromsø"))
    assert stream.buffer.getvalue() == b"troms\\xf8\n"


def test_numbers_never_round_to_nothing_or_everything():
    assert [number(value) for value in (0, 100, 1234.5, 0.00001234)] == ["0", "100", "1,234.5", "0.00001234"]
    shares = (0, 0.00001, 0.025, 0.61, 0.996, 0.99999, 1)
    assert [*map(percent, shares)] == ["0%", "<0.1%", "2.5%", "61%", "99.6%", ">99.9%", "100%"]
    assert [amount_of_money(Decimal(text)) for text in ("0", "0.001", "1200")] == ["0.00", "0.001", "1,200.00"]


def test_a_list_is_cut_only_when_that_saves_room():
    assert (listed("abc", 2), listed("abcd", 2)) == ("a, b, c", "a, b and 2 more")


def test_the_progress_line_has_value_bound_and_gap():
    assert "first plan" in progress_line(None, 1).plain
    assert (
        "cost 200  bound 150  gap 25%" in progress_line(Progress(seconds=1, goal="cost", value=200, bound=150), 1).plain
    )
