"""A plan that is recorded action by action, and shown, verified and continued meanwhile."""

from pathlib import Path

import pytest

import fleetplan
from fleetplan.fleet.state.store import BusyError
from fleetplan.operations.apply.journal import open_journal
from operations.apply.test_apply import Site
from operations.apply.test_observed import SITE
from support.ailing import ailing_fleet

OTHER = {"name": "other", "allocatable": {"cpu": 1}, "taints": ["no-job"]}


@pytest.fixture
def site(run, tmp_path):
    """The plan buys `t-1`, starts `web` there, stops it on `old`, and releases that."""
    site = Site(tmp_path, SITE | {"machines": [*SITE["machines"], OTHER]})
    site.solution = site.plan()
    fleetplan.save_plan(site.solution, "p.json")
    return site


def statuses(run):
    return [run(command, "site.json", "p.json").exit_code for command in ("show", "verify", "runbook", "apply")]


def test_actions_are_recorded_one_by_one_under_real_names(site):
    for done in range(4):
        with open_journal(site.path, site.solution) as journal:
            assert (journal.progress.refusal, len(journal.done())) == (None, done)
            step = journal.left()[0]
            if step.action.action == "buy":
                journal.record_purchase(step, "node-7")
            elif step.action.action == "start":
                assert (step.action.machine, journal.purchase("node-7").name) == ("node-7", "t-1")
                journal.record(step._replace(action=step.action.replace(replica="web-q")))
            else:
                journal.record(step)
    (web,) = fleetplan.load(site.path).workloads
    assert (web.running, web.replica_names, site.plan().waves) == (("node-7",), ("web-q",), ())
    with open_journal(site.path, site.solution) as journal:
        assert journal.progress.finished and journal.progress.refusal is None


def test_a_journal_refuses_a_taken_name_a_step_out_of_turn_and_a_second_holder(site):
    with open_journal(site.path, site.solution) as journal:
        with pytest.raises(fleetplan.InputError, match="such a machine already"):
            journal.record_purchase(journal.left()[0], "other")
        with pytest.raises(ValueError, match="due"):
            journal.record(journal.left()[1])
        with pytest.raises(BusyError), open_journal(site.path, site.solution):
            pass
    assert not fleetplan.state_path(site.path).exists()


def test_notes_do_not_make_a_plan_stale_and_outlive_it(site):
    with open_journal(site.path, site.solution) as journal:
        journal.note("cordons", ["old"])
    assert fleetplan.apply(site.path, site.solution, through_wave=1).status == "partial"
    site.document["workloads"][0]["revision"] = 2
    site.save()
    with open_journal(site.path, site.solution) as journal:
        assert journal.progress.refusal and journal.notes == {"cordons": ["old"]}
        journal.note("cordons", None)
    state = fleetplan.read_state(fleetplan.state_path(site.path))
    assert (state.notes, state.last.done) == ({}, 1)


HARMLESS = [
    lambda document: None,
    lambda document: document["machines"][1].update(price=7),
    lambda document: document["machines"].append({"name": "more", "price": 1, "allocatable": {"cpu": 1}}),
    lambda document: document["workloads"].append({"name": "new"}),
    lambda document: document["workloads"].append({"name": "cron", "archetype": "server", "running": ["other"]}),
    lambda document: document["workloads"].append({"name": "agent", "replicas": "every"}),
]
TOUCHING = [
    (lambda document: document["workloads"][0].update(revision=2), "web, or a budget of it, was edited"),
    (lambda document: document.update(disruption_budgets=[{"workloads": ["web"], "min_available": 2}]), "a budget"),
    (lambda document: document["workloads"][0].update(running=["other"]), "web does not run where"),
    (lambda document: document["workloads"][0].update(unready=["old"]), "web has fewer replicas up"),
    (lambda document: document["machines"][0].update(down=True), "health of old"),
    (lambda document: document["machines"][0].update(keep=True), "it has keep"),
    (lambda document: document["workloads"].append({"name": "db", "running": ["old"]}), "released, but hosts db"),
    (lambda document: document["instance_types"][0].update(allocatable={"cpu": 0.5}), "t-1 holds"),
]


@pytest.mark.parametrize("edit", HARMLESS)
def test_an_edit_that_does_not_touch_a_plan_leaves_it_to_go_on(run, site, edit):
    fleetplan.apply(site.path, site.solution, through_wave=1)
    edit(site.document)
    site.save()
    assert statuses(run) == [0] * 4
    assert site.running()["web"] == ["t-1"]


@pytest.mark.parametrize(("edit", "says"), TOUCHING)
def test_an_edit_that_touches_it_is_named_by_every_command(run, site, edit, says):
    fleetplan.apply(site.path, site.solution, through_wave=1)
    edit(site.document)
    site.save()
    assert statuses(run) == [1] * 4
    assert says in str(run("verify", "site.json", "p.json", "--json").answer)


def test_it_goes_on_after_an_import_that_finds_its_purchase(site):
    fleetplan.apply(site.path, site.solution, through_wave=2)
    site.document["machines"].append({"name": "node-7", "instance_type": "t"})
    site.document["workloads"][0]["running"] = ["old", "node-7"]
    site.save()
    assert fleetplan.apply(site.path, site.solution).status == "applied"
    assert (site.running(), site.plan().waves) == ({"web": ["node-7"]}, ())


def test_what_is_done_is_ticked_or_left_out(run, site):
    fleetplan.apply(site.path, site.solution, through_wave=2)
    page, shown = (run(command, "site.json", "p.json").stdout for command in ("runbook", "show"))
    assert "- [x] Start `web` on `t-1`" in page and "- [ ] Stop `web` on `old`" in page
    assert "2 of 4 waves" in shown and "3.  stop" in shown and "1.  buy" not in shown


def test_a_runbook_is_refused_as_early_as_an_apply(run, site):
    site.document["machines"][1]["labels"] = {"rack": "1"}
    site.save()
    assert statuses(run) == [0, 0, 1, 1]
    assert run("runbook", "site.json", "p.json", "--out", "r.md").exit_code == 1 and not Path("r.md").exists()


def test_a_partial_plan_is_verified_and_goes_on_like_any_other(run, site):
    site.document["workloads"].append({"name": "giant", "requests": {"cpu": 99}})
    site.save()
    run("plan", "site.json", "--partial", "--out", "p.json")
    for wave in (1, 2):
        assert [run("verify", "site.json", "p.json", *flag).exit_code for flag in ((), ("--allow-partial",))] == [1, 0]
        assert "**Left out:** 1 replica of `giant`" in run("runbook", "site.json", "p.json").stdout
        assert run("apply", "site.json", "p.json", "--allow-partial", "--through-wave", wave).exit_code == 0


@pytest.mark.parametrize("seed", [0, 21, 63, 105])
def test_the_rest_of_a_job_holds_after_every_action(tmp_path, seed):
    """Halfway through a move, a workload that is short of replicas may seem not to be."""
    site = Site(tmp_path, ailing_fleet(seed).model_dump(mode="json", exclude_unset=True))
    found = fleetplan.maintain(fleetplan.load(site.path), max_down=2).plan
    for done in range(sum(map(len, found.waves))):
        with open_journal(site.path, found, allow_partial=True) as journal:
            assert not done or journal.progress.check_rest() is None
            journal.record(journal.left()[0])
