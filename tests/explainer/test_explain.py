import pytest

from fleetplan.explainer.explain import explain
from fleetplan_models.errors import InputError
from support.shorthand import fleet_of
from support.sized import asks, cpus

FLEET = fleet_of(
    {
        "far": cpus(1, zone="b", taints=["no-job"]),
        "near": cpus(4, zone="a"),
        "full": cpus(4, zone="a"),
        "free": cpus(4, zone="a"),
    },
    {
        "old": asks(1, 7, running=["near"] * 3 + ["full"] * 4),
        "proxy": {"host_ports": ["tcp/80"], "running": ["full"]},
        "web": asks(2, required={"zones": ["a"]}, host_ports=["tcp/80"]),
    },
)


def test_every_rule_comes_with_figures_and_holders():
    found = explain(FLEET, "web").machines
    assert {name: [(each.rule, each.retry) for each in verdicts] for name, verdicts in found.items()} == {
        "far": [("zones", "never"), ("taints", "never"), ("capacity", "never")],
        "near": [("capacity", "on-change")],
        "full": [("capacity", "on-change"), ("host_ports", "on-change")],
        "free": [],
    }
    (short,), zone, port = found["near"], found["far"][0], found["full"][1]
    assert (short.wanted, short.actual, short.shortfall, short.held_by) == ("2 CPU", "1 CPU", 1000, ("old",))
    assert (zone.wanted, zone.actual, port.held_by) == ("a", "b", ("proxy",))


def test_a_machine_that_is_already_overfull_says_so():
    fleet = fleet_of({"a": cpus(1)}, {"old": asks(3, running="a"), "new": {}})
    assert explain(fleet, "new").machines["a"][0].reason == "is already 2 CPU over; held by old"


def test_a_daemon_is_judged_as_if_it_were_not_there():
    fleet = fleet_of({"a": cpus(1), "b": cpus(0.5)}, {"agent": {"replicas": "every", "requests": {"cpu": 1}}})
    assert {name: len(found) for name, found in explain(fleet, "agent").machines.items()} == {"a": 0, "b": 1}


def test_offers_are_explained_too():
    types = [{"name": "s", "price": 1, **cpus(1)}, {"name": "l", "price": 2, "max_count": 0, **cpus(4)}]
    offers = explain(fleet_of({}, {"web": asks(2)}, instance_types=types), "web").offers
    assert {name: found[0].rule for name, found in offers.items()} == {"new s": "capacity", "new l": "max_count"}


@pytest.mark.parametrize(("workload", "machine", "hint"), [("wbe", None, "'web'"), ("web", "naer", "'near'")])
def test_a_wrong_name_gets_the_nearest(workload, machine, hint):
    with pytest.raises(InputError, match=f"did you mean {hint}"):
        explain(FLEET, workload, machine=machine)


def test_the_view_puts_the_nearest_miss_first(run):
    result = run("explain", FLEET, "web")
    assert result.exit_code == 0
    assert [row for row in result.stdout.splitlines() if row.isalpha()] == ["free", "near", "full", "far"]
    assert (
        "1 of 4 machines can take one more replica, 2 could after other replicas change, 1 never can" in result.stdout
    )


def test_many_machines_are_grouped_by_rule_with_the_nearest_shown(run):
    fleet = fleet_of({f"m{n}": cpus(n) for n in range(1, 31)}, {"web": asks(31)})
    text = run("explain", fleet, "web").stdout
    assert "30 machines: m30, m29, m28, m27 and 26 more; on the nearest, m30" in text
    assert text.count("short") == 1 and run("explain", fleet, "web", "--full").stdout.count("short") == 30


def test_one_machine_and_one_more_layer(run):
    answer = run("explain", FLEET, "web", "--machine", "free", "--constraints", "cpu=8", "--json").answer
    assert [(name, found[0]["rule"]) for name, found in answer["machines"].items()] == [("free", "constraints")]


def test_names_stay_text(run):
    text = run("explain", fleet_of({"[red]a\x1b[2J": cpus(1)}, {"web": asks(2)}), "web").stdout
    assert "[red]a\\x1b[2J" in text and "\x1b" not in text


def test_it_needs_a_workload_or_a_plan(run):
    result = run("explain", FLEET)
    assert result.exit_code == 2 and "--plan" in result.stderr
