from decimal import Decimal

import pytest

from fleetplan.operations.forecast.demand import read_demand
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet

FLEET = Fleet(workloads=[{"name": "web"}, {"name": "total"}])


@pytest.fixture
def read(tmp_path):
    def steps(text):
        (tmp_path / "demand.csv").write_text(text)
        return read_demand(tmp_path / "demand.csv", FLEET)

    return steps


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ('month,web\n1,"1,500"', (1, "web", 1500, None)),
        ("month;web\n1;1.500", (1, "web", 1500, None)),
        ("month,workload,factor\n1.0E+01,web,1.125", (10, "web", None, Decimal("1.125"))),
        ("workload,month,replicas\ntotal,2,3", (2, "total", 3, None)),
    ],
)
def test_figures_are_read_as_in_any_table(read, text, step):
    assert read(text) == [step]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('month,web\n1,"2,000"', "could be 2.000 or 2000"),
        ("month,web\n1,1.500", "should be a whole number"),
        ("month,web\n1.5,1", "the month '1.5'"),
        ("month,web\n0,1", "the month '0'"),
        ("month,web\n1,1\n#REF!,2", "line 3: '#REF!' is the error of a formula"),
        ("month,web,notes\n1,1,checked", "no workload has 'notes'"),
        ("month,replicas\n1,1", "has no column 'workload' or"),
        ("month,workload,count\n1,web,1", "has no column 'replicas' or 'factor'"),
        ("month,workload,replicas,Replicas\n1,web,1,2", "two columns 'replicas'"),
    ],
)
def test_a_table_in_doubt_names_the_cause(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)
