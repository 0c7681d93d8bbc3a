import copy
import random
import tomllib
from pathlib import Path

import pytest

from fleetplan.operations.whatif.study import read_study
from fleetplan_models.errors import InputError

STUDIES = sorted((Path(__file__).parents[3] / "scenarios" / "studies").glob("*.toml"))
DOUBLE = {"scale_replicas": {"name": "api", "by": 2}}
BY_N = {"scale_replicas": {"name": "api", "by": "${n}"}}


def api_counts(path, **options):
    return {each.name: each.fleet.workloads[1].replicas for each in read_study(path, **options).variants}


def test_a_scenario_inherits_each_ancestor_once_and_first(study):
    path = study(
        {"name": "both", "extends": ["left", "right"], "edits": [DOUBLE]},
        {"name": "left", "extends": "root"},
        {"name": "right", "extends": "root", "edits": [DOUBLE]},
        {"name": "root", "abstract": True, "edits": [{"scale_replicas": {"name": "api", "to": 5}}, DOUBLE]},
    )
    assert api_counts(path) == {"base": 3, "both": 40, "left": 10, "right": 20}


def test_a_matrix_multiplies_out_and_is_inherited(study):
    edits = [BY_N, {"lose": {"zone": "eu-${z}"}}]
    path = study(
        {"name": "x${n}", "matrix": {"n": [1, 2], "z": ["a", "b"]}, "edits": edits},
        {"name": "child", "extends": "x${n}", "matrix": {"z": ["c"]}, "expect": {"max_moves": "${n}"}},
    )
    assert api_counts(path) == {
        "base": 3,
        **{f"x{n} (z={z})": 3 * n for n in (1, 2) for z in "ab"},
        **{f"child (n={n}, z=c)": 3 * n for n in (1, 2)},
    }
    assert read_study(path).variants[-1].expect.max_moves == 2
    assert list(api_counts(path, only=["x2*"])) == ["base", "x2 (z=a)", "x2 (z=b)"]


def test_a_long_line_of_inheritance(study):
    line = [{"name": f"s{n}", "extends": f"s{n + 1}", "abstract": n > 0} for n in range(999)]
    assert api_counts(study(*line, {"name": "s999", "abstract": True, "edits": [DOUBLE]})) == {"base": 3, "s0": 6}


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ([], "scenarios: cannot be empty"),
        ([{"name": "a", "extends": "a"}], "scenarios.a.extends: goes in a circle: 'a' extends 'a'"),
        ([{"name": a, "extends": b} for a, b in ("ab", "bc", "ca")], "'a' extends 'b' extends 'c' extends 'a'"),
        ([{"name": "peak"}, {"name": "b", "extends": "peek"}], "did you mean 'peak'"),
        ([{"name": "a"}, {"name": "a"}], "duplicate name 'a'"),
        ([{"name": "base"}], "the name of the unedited fleet"),
        ([{"name": "a", "abstract": True}], "nothing to run"),
        ([{"name": "a", "edits": [BY_N]}], "uses ${n}, which is not in its matrix"),
        ([{"name": "a", "matrix": {"n": [1]}}], "scenarios.a.matrix.n: no edit or failure uses it"),
        ([{"name": "a", "matrix": {"n": []}, "edits": [BY_N]}], "cannot be empty"),
        ([{"name": "a", "matrix": {"n": [1, 1]}, "edits": [BY_N]}], "lists a value twice"),
        ([{"name": "a", "matrix": {f"k{n}": list(range(100)) for n in range(3000)}}], "past the limit of 1,000"),
        ([{"name": str(n)} for n in range(1001)], "past the limit of 1,000"),
        ([{"name": "a", "edits": [DOUBLE] * 1001}], "scenarios.a.edits: are past the limit"),
        ([{"name": "a", "edits": [{"loose": {}}]}], "edits[0].loose: unknown key; did you mean 'lose'"),
        ([{"name": "a", "edits": [{"lose": {"zon": "x"}}]}], "edits[0].lose.zon: unknown key; did you mean 'zone'"),
        (
            [{"name": "a", "edits": [DOUBLE, {"lose": {"zone": "x"}}]}],
            "scenarios.a.edits[1].lose.zone: matches nothing",
        ),
        ([{"name": "a", "edits": [{**DOUBLE, "lose": {"zone": "eu-a"}}]}], "one edit a table"),
        ([{"name": "a", "edits": [{"add_workload": {"name": "db"}}]}], "duplicate name 'db'"),
        ([{"name": "a", "expect": {"max_cots": 1}}], "did you mean 'max_cost'"),
        ([{"name": "a", "expect": {"feasible": False, "max_cost": 1}}], "cannot hold"),
        ([{"name": "a", "expect": {"survives": True}}], "needs `failures`"),
        ([{"name": "a", "failures": [{"at": 5, "crash": {"name": "db"}}]}], "at: should be a time"),
        ([{"name": "a", "failures": [{"crash": {"name": "db"}, "times": 2}]}], "every and times go together"),
        ([{"name": "a", "failures": [{"lose": {"name": "zz"}}]}], "failures[0].lose.name: matches nothing"),
        ([{"name": "a", "failures": [{"crash": {"name": "db"}, "every": "1s", "times": 6000}] * 2}], "10,000"),
    ],
)
def test_a_mistake_names_its_file_and_field(study, scenarios, message):
    path = study(*scenarios)
    with pytest.raises(InputError) as raised:
        read_study(path)
    assert message in str(raised.value)
    assert {error.file for error in raised.value.errors} == {str(path)}


def test_the_mistakes_of_every_scenario_come_at_once(study):
    with pytest.raises(InputError) as raised:
        read_study(study(*({"name": name, "edits": [{"lose": {"name": name}}]} for name in "xyz")))
    assert len(raised.value.errors) == 3


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"fleet": "study.json"}, "names this scenario file itself"),
        ({"fleet": "nowhere.toml"}, "fleet: there is no"),
        ({"format": 2, "novelty": 1}, "format 2 is newer"),
        ({"seconds_each": -1}, "seconds_each"),
    ],
)
def test_mistakes_at_the_top(study, top, message):
    with pytest.raises(InputError, match=message):
        read_study(study({"name": "a"}, **top))


def test_a_fleet_is_not_taken_for_a_scenario_file(study):
    with pytest.raises(InputError, match="is a fleet"):
        read_study(study().with_name("saas.toml"))


def test_a_file_saved_on_windows(study):
    path = study().with_name("study.TOML")
    path.write_bytes(b'\xef\xbb\xbffleet = "saas.toml"\r\n[[scenarios]]\r\nname = "caf\xc3\xa9"\r\n')
    assert api_counts(path) == {"base": 3, "café": 3}


def slots(data):
    for key in range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ():
        yield data, key
        yield from slots(data[key])


def test_no_damage_to_a_study_gives_a_traceback(study):
    dice, refused = random.Random(1), 0
    junk = [None, True, -1, 0, 1e300, 10**30, "", "*", "[", "${", "${zone}", "a\0", [], [[]], {}, {"a": {}}, "eu-a"]
    documents = [tomllib.loads(path.read_text())["scenarios"] for path in STUDIES]
    for _ in range(200):
        scenarios = copy.deepcopy(dice.choice(documents))
        owner, key = dice.choice(list(slots(scenarios)))
        owner[key] = dice.choice(junk)
        try:
            read_study(study(*scenarios))
        except InputError:
            refused += 1
    assert 100 < refused < 200
