"""What goes with a plan shows in every form of it."""

import io

import pytest

from fleetplan.operations.drain import drain
from fleetplan.operations.plan.plan import plan
from fleetplan.views.html.page import html_report
from fleetplan.views.runbook import runbook
from fleetplan.views.terminal.plan import plan_view
from fleetplan.views.terminal.widgets import Printer
from support.shorthand import fleet_of

OPTIONS = {"workers": 1, "time_limit": 60}
SIZE = {"price": 1, "allocatable": {"cpu": 4}, "pool": "general", "zone": "east", "provider": "aws"}
FLEET = fleet_of(
    {"a": SIZE, "b": SIZE, "mystery": {}},
    {"v": {"running": "a"}, "w": {"running": "b"}, "new": {"requests": {"cpu": 5}}},
    pools=[{"name": "general"}],
    commitments=[{"provider": "aws", "spend": {"min": 0, "max": 5}, "discount": 0.5}],
    currency="EUR",
)


def terminal(found):
    stream = io.StringIO()
    Printer(stream).print(plan_view(FLEET, found))
    return stream.getvalue()


FORMS = {
    "terminal": terminal,
    "json": lambda found: found.to_json(),
    "notebook": lambda found: found._repr_html_(),
    "page": html_report,
    "runbook": lambda found: runbook(FLEET, found),
}


@pytest.fixture(scope="module")
def planned():
    return plan(FLEET, **OPTIONS)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_risks_warnings_notes_commitments_and_pools_are_shown(planned, form):
    text = form(planned)
    for found in (planned.risks, planned.warnings, planned.notes, planned.new_commitments):
        assert found[0].message in text
    assert "general" in text
    assert "EUR" in text


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_standing_faults_are_shown(form):
    assert "new has 0 replicas, and should have 1" in form(drain(FLEET, "a", **OPTIONS))


def test_a_proof_of_the_cost_names_what_was_held(planned):
    assert "The cost is the least, with risk at 1 and moves at 0." in terminal(planned)
    assert "1 to commit" in terminal(planned)


def test_a_weighted_rank_has_a_row_of_its_own():
    found = plan(FLEET, goals=[{"cost": 10, "moves": 1}], **OPTIONS)
    assert ["10*cost+moves", "6", "6", "proved"] in map(str.split, terminal(found).splitlines())
    assert "10*cost+moves" in html_report(found)
    assert found.pools["general"].model_dump() == {
        "before": 2,
        "after": 1,
        "zones": {"east": {"before": 2, "after": 1}},
    }
