"""The views depend on the models, and never the other way."""

import subprocess
import sys

import pytest

from fleetplan_models import display
from fleetplan_models.fleet import Fleet


def loaded_by(script):
    script += "\nimport sys; print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()


def test_the_models_work_without_the_rest_and_say_what_tables_need():
    script = """
from fleetplan_models.fleet import Fleet
try:
    Fleet().table()
except RuntimeError as error:
    assert "import fleetplan" in str(error)
else:
    raise AssertionError("a table with no presenter")
"""
    assert "fleetplan" not in loaded_by(script)


def test_importing_the_package_loads_no_library_that_is_slow_to_start():
    assert not {"pydantic", "numpy", "rich", "jinja2"} & set(loaded_by("import fleetplan"))


def test_a_table_needs_neither_the_terminal_nor_the_solver():
    loaded = loaded_by("import fleetplan; fleetplan.Fleet(machines=[{'name': 'a'}]).table()")
    assert "fleetplan.views.tables.fleets" in loaded
    assert not {"rich", "fleetplan.views.terminal", "fleetplan.solve"} & set(loaded)


@pytest.mark.parametrize(("method", "asked"), [("table", ("offers",)), ("plot", ("fill", None))])
def test_a_model_asks_whichever_presenter_was_chosen(monkeypatch, method, asked):
    class Echo:
        def table(self, *arguments):
            return arguments

        plot = table

    monkeypatch.setattr(display, "_chosen", Echo())
    fleet = Fleet()
    assert getattr(fleet, method)(asked[0]) == (fleet, *asked)
