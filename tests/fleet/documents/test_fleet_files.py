"""Folders, origins, and fleets and plans written and read back."""

import json
import random
from pathlib import Path

import pytest

from fleetplan.fleet.documents.plans import read_plan, write_plan
from fleetplan.fleet.documents.read import read_fleet
from fleetplan.fleet.documents.write import fleet_text, write_fleet
from fleetplan_models.custom import CustomLimit
from fleetplan_models.fleet import Fleet

EVERYTHING = Path(__file__).parents[1] / "everything.toml"
PRICES = "type,vcpu,memory_gib,price\nsmall,2,4,0.1\n"


def test_a_folder_is_joined_in_file_name_order(write, tmp_path):
    write("b.json", '{"machines": [{"name": "second"}], "policy": {"budget": 3}}')
    write("a.toml", 'format = 1\nmachines = [{ name = "first" }]\npolicy.max_moves = 2')
    for skipped in (".hidden.toml", "fleet.state.json", "notes.txt", "deeper/c.toml"):
        write(skipped, "not a fleet")
    fleet = read_fleet(tmp_path)
    assert [machine.name for machine in fleet.machines] == ["first", "second"]
    assert (fleet.policy.budget, fleet.policy.max_moves) == (3, 2)


def test_every_entry_is_located_in_its_own_file(write, tmp_path):
    first = write(
        "a.toml", 'machines = [{ name = "m" }]\ncommitments = [{ provider = "p", spend = 1, discount = 0.1 }]'
    )
    second = write("b.toml", EVERYTHING.read_text().replace("format = 1", 'catalogs = ["lists/p.csv"]'))
    prices = write("lists/p.csv", PRICES)
    locate = read_fleet(tmp_path).locate
    assert locate("machines", "m", "zone") == (str(first), "machines.m.zone")
    assert locate("workloads", "web", "requests.cpu") == (str(second), "workloads.web.requests.cpu")
    assert locate("commitments", "1") == (str(second), "commitments[0]")
    assert locate("disruption_budgets", "0") == (str(second), "disruption_budgets[0]")
    assert locate("services", "shop") == (str(second), "services.shop")
    assert locate("policy", "budget") == (str(second), "policy.budget")
    assert locate("instance_types", "small") == (str(prices), "line 2 (small)")


@pytest.mark.parametrize("text", ["policy.budget = 1", "services.s = {}", 'machines = [{ name = "m" }]'])
def test_what_two_files_give_names_both(write, refusal, tmp_path, text):
    first, second = write("a.toml", text), write("b.toml", text)
    (error,) = refusal(read_fleet, tmp_path)
    assert error.file == str(second)
    assert str(first) in error.message


def test_a_file_that_does_not_parse_hides_only_what_it_could_explain(write, refusal, tmp_path):
    write("a.toml", "machines = [")
    write("b.toml", 'workloads = [{ name = "w", running = ["m"], replicas = 2, archetype = "appliance" }]')
    assert [Path(error.file).name for error in refusal(read_fleet, tmp_path)] == ["a.toml", "b.toml"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("plan.json", '{"format": 1, "status": "optimal", "placement": {}}', "is a plan, not a fleet; move it"),
        ("growth.toml", '[[scenarios]]\nname = "x"', "is a scenario file, not a fleet; move it"),
    ],
)
def test_another_kind_of_file_in_the_folder_is_named(write, refusal, tmp_path, name, text, words):
    write("fleet.toml", 'machines = [{ name = "m" }]')
    write(name, text)
    (error,) = refusal(read_fleet, tmp_path)
    assert words in error.message


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("f.yaml", "machines: []", "fleetplan import"),
        ("f.state.json", "{}", "state file"),
        ("f.json", "[]", "one object"),
        ("f.json", " ", "is empty"),
        (
            "f.json",
            '{"machines": [{"name": "a", "zone": "x", "zone": "y"}]}',
            "'zone' is given twice in the object named 'a'",
        ),
        ("f.json", '{"services": {"NaN": {}},\n"policy": {"budget": NaN}}', "line 2: NaN is not a finite number"),
        ("f.json", '{"machines": [],}', "no comma before"),
        ("f.json", "// note\n{}", "no comments"),
        ("f.json", '{"machines": [{"name": "\\ud800"}]}', "half of a character"),
        ("f.toml", "format = 1\nzone = eu", "line 2, column 8: is not valid TOML"),
        ("f.toml", "format = 1".encode("utf-16"), "not UTF-8"),
        ("f.toml", "format = 1".encode("utf-16-le"), "not UTF-8"),
        ("f.toml", "format =\u00a01", "invisible no-break space"),
        ("f.toml", "policy.survive = \u201czone\u201d", "straight quotes"),
        ("f.json", "```json\n{}\n```", "Markdown fences"),
        ("f.json", "{'format': 1}", "double quotes only"),
        ("f.toml", 'workloads = [{ name = "a", max_per_machine = "2" }]', "without quotes"),
        ("f.toml", 'machines = [{ name = "\u00e9" }]\nworkloads = [{ name = "a", running = ["e\u0301"] }]', "accents"),
    ],
)
def test_a_file_that_cannot_be_a_fleet_says_why(write, refusal, name, content, words):
    (error,) = refusal(read_fleet, write(name, content))
    assert words in str(error)


def test_json_may_write_a_count_with_a_point(write):
    fleet = read_fleet(write("f.json", '{"format": 1.0, "workloads": [{"name": "a", "replicas": 3.0, "value": 0.5}]}'))
    assert (fleet.workloads[0].replicas, fleet.workloads[0].value) == (3, 0.5)


def test_an_empty_file_is_not_taken_for_no_workloads(write, refusal, tmp_path):
    write("machines.toml", 'machines = [{ name = "a" }]')
    assert "is empty" in str(refusal(read_fleet, write("workloads.toml", "\n"))[0])
    assert "workloads.toml: is empty" in str(refusal(read_fleet, tmp_path)[0])
    write("workloads.toml", "# None yet.")
    assert len(read_fleet(tmp_path).machines) == 1


def test_missing_files_and_empty_folders(refusal, tmp_path):
    assert "No such file" in refusal(read_fleet, tmp_path / "none.toml")[0].message
    assert "No such file" in refusal(read_fleet, tmp_path / "none")[0].message
    assert "no .toml or .json file" in refusal(read_fleet, tmp_path)[0].message


def test_a_file_saved_on_windows_reads_the_same(write):
    saved = write("FLEET.TOML", "\ufeff" + EVERYTHING.read_text().replace("\n", "\r\n"))
    assert read_fleet(saved).model_dump() == read_fleet(EVERYTHING).model_dump()


@pytest.mark.parametrize("name", ["out.toml", "out.json"])
def test_a_fleet_reads_back_as_it_was_set(tmp_path, name):
    fleet = read_fleet(EVERYTHING)
    write_fleet(fleet, tmp_path / name)
    assert read_fleet(tmp_path / name).model_dump(exclude_unset=True) == fleet.model_dump(exclude_unset=True)


def test_only_what_was_set_is_written():
    fleet = Fleet(workloads=[{"requests": {"cpu": 0.5}, "name": "w", "separate_from": ["w"]}])
    assert (
        fleet_text(fleet)
        == 'format = 1\n\n[[workloads]]\nname = "w"\nrequests = { cpu = 0.5 }\nseparate_from = ["w"]\n'
    )


def test_any_text_reads_back(tmp_path):
    rng = random.Random(1)

    def text():
        return "".join(rng.choices("ab.\"'\\\n\r\t\x00\x1b\x7f #=[]{}é\u2028😀", k=rng.randint(1, 30)))

    machines = [{"name": f"{n}{text()}", "labels": {text(): text() for _ in range(n)}} for n in range(12)]
    fleet = Fleet(
        machines=machines, services={text(): {}}, workloads=[{"name": "w", "running": [m["name"] for m in machines]}]
    )
    write_fleet(fleet, tmp_path / "out.toml")
    assert read_fleet(tmp_path / "out.toml").model_dump() == fleet.model_dump()


def test_catalog_paths_are_written_relative_to_the_file(write, tmp_path, monkeypatch):
    write("lists/p.csv", PRICES)
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path)
    write_fleet(Fleet(catalogs=["lists/p.csv"]), "out/fleet.toml")
    assert 'catalogs = ["../lists/p.csv"]' in Path("out/fleet.toml").read_text()
    assert read_fleet("out/fleet.toml").instance_types[0].name == "small"


def test_what_would_not_read_back_is_not_written(refusal, tmp_path):
    assert ".toml or .json" in refusal(write_fleet, Fleet(), tmp_path / "fleet.yaml")[0].message
    bound = Fleet().with_rules(CustomLimit("mine", lambda _: 1, 1))
    assert "rules written in Python" in refusal(write_fleet, bound, tmp_path / "fleet.toml")[0].message
    assert not list(tmp_path.iterdir())


def test_plans_read_back_and_need_only_a_placement(write, tmp_path):
    assert read_plan(write("least.json", '{"placement": {"w": ["a"]}}')).placement == {"w": ("a",)}
    document = {
        "format": 1,
        "status": "optimal",
        "placement": {"train": ["big-1"]},
        "gpu_devices": {"train": [[0]]},
        "buy": [{"name": "big-1", "instance_type": "big", "zone": "a", "market": "on-demand"}],
        "release": ["old"],
        "goals": {"moves": 1, "cost": 0.246},
        "bounds": {"cost": 0.246},
        "waves": [
            [{"action": "buy", "machine": "big-1"}],
            [{"action": "start", "workload": "train", "machine": "big-1"}],
        ],
        "conflict": [],
    }
    write_plan(read_plan(write("full.json", json.dumps(document))), tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    assert {key: again[key] for key in document} == document


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"placment": {}}', "placment: unknown key; did you mean 'placement'?"),
        ('{"placement": {"w": "a"}}', "placement.w: should be a list"),
        ('{"goals": {"cots": 1}}', "did you mean 'cost'"),
        ('{"format": 9, "novelty": 1}', "format 9 is newer"),
        ('{"format": 1, "machines": []}', "is a fleet, not a plan"),
    ],
)
def test_a_broken_plan_says_what_is_wrong(write, refusal, text, words):
    (error,) = refusal(read_plan, write("plan.json", text))
    assert words in str(error)
