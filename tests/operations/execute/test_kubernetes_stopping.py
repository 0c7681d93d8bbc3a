"""Whatever stops a run on a cluster, the replicas are kept and the same call carries on."""

import re
from itertools import count
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from fleetplan.importers.kubernetes.client import Api, Reply
from fleetplan.importers.kubernetes.kinds import KINDS
from fleetplan.operations.execute.kubernetes import lease
from fleetplan.operations.execute.kubernetes.permissions import PERMISSIONS
from fleetplan.operations.execute.waiting import ExecutionError, Waiter
from support.fake_cluster import Killed, app_of, node_of


def killed_at_each_write(make):
    """Yield one desk for each write of a whole run, with that write the last to arrive."""
    for writes in count(1):
        desk = make()
        desk.cluster.dies_after = writes
        try:
            desk.execute(parallel=1, timeout=20)
        except Killed:
            desk.cluster.dies_after = None
            yield desk
        else:
            assert writes > 10
            return


def test_a_kill_after_any_write_loses_no_replica_and_repeats_no_stop(new_shop):
    for desk in killed_at_each_write(new_shop):
        assert desk.cluster.ready() >= desk.cluster.replicas
        desk.finishes()
        assert desk.cluster.fewest == {"web": 2, "db": 1} and desk.cluster.stopped == {"web": 2, "db": 1}


def test_an_abort_after_any_write_leaves_nothing_of_ours_and_the_plan_can_still_finish(new_shop):
    for desk in killed_at_each_write(new_shop):
        cluster = desk.cluster
        assert desk.execute(abort=True, timeout=20).status == "aborted"
        assert cluster.ready() == cluster.replicas and "deletion-cost" not in str(cluster.pods)
        assert not cluster.nodes_with("taints") and not cluster.nodes_with("unschedulable")
        if desk.execute(dry_run=True).left:
            desk.finishes()
        assert cluster.fewest == {"web": 2, "db": 1}


def test_two_pods_that_change_places_get_there_after_a_kill_at_any_write(new_desk):
    def make():
        desk = new_desk()
        desk.add_nodes(2)
        desk.cluster.add_owner("StatefulSet", "left", on=["n1"], cpu=3)
        desk.cluster.add_owner("StatefulSet", "right", on=["n2"], cpu=3)
        desk.write_plan("stop left n1, stop right n2", "start left n2, start right n1")
        return desk

    for desk in killed_at_each_write(make):
        desk.finishes()


def test_abort_leaves_the_cordons_and_taints_of_others(shop):
    theirs = {"key": "theirs", "effect": "NoSchedule"}
    shop.cluster.nodes["n3"]["spec"] |= {"unschedulable": True, "taints": [theirs]}
    assert shop.execute(through_wave=3).status == "paused"
    writes = len(shop.cluster.writes)
    (step,) = shop.execute(abort=True, dry_run=True).cleanup
    assert step.startswith("remove the copy shop/web-h-") and len(shop.cluster.writes) == writes
    shop.execute(abort=True, timeout=20)
    assert shop.cluster.nodes["n3"]["spec"] == {"unschedulable": True, "taints": [theirs]}


def test_a_pod_that_never_gets_ready_stops_nothing(shop):
    shop.cluster.is_broken = lambda pod: app_of(pod) == "web" and node_of(pod) == "n1"
    outcome = shop.execute()
    assert outcome.status == "failed" and "is not ready on n1" in outcome.reason and not shop.cluster.stopped
    shop.cluster.is_broken = lambda pod: False
    shop.finishes()


@pytest.mark.parametrize(("app", "tight", "loose"), [("web", 3, 2), ("db", 2, 1)])
def test_a_budget_is_never_broken(shop, app, tight, loose):
    shop.cluster.set_budget(app, tight)
    outcome = shop.execute()
    assert outcome.status == "failed" and "disruption budget" in outcome.reason
    assert not shop.cluster.stopped[app] and not shop.cluster.nodes_with("taints")
    shop.cluster.set_budget(app, loose)
    shop.finishes()


def test_two_budgets_allow_a_hand_over_and_no_eviction(shop):
    shop.cluster.set_budget("web", 1, name="second")
    shop.cluster.set_budget("db", 0, name="third")
    assert "more than one PodDisruptionBudget" in shop.execute().reason
    assert +shop.cluster.stopped == {"web": 1}


def test_a_replica_that_has_fallen_ill_holds_back_the_stop_of_another(shop):
    shop.cluster.objects["poddisruptionbudgets"].clear()
    shop.cluster.is_broken = lambda pod: pod["metadata"]["name"] == "db-0"
    assert "db-0 is not ready on n1 (Running), so StatefulSet shop/db cannot spare db-1" in shop.execute().reason
    assert not shop.cluster.stopped["db"]


def test_a_lost_connection_says_that_nodes_may_be_closed(shop, monkeypatch):
    answer = shop.cluster._answer
    monkeypatch.setattr("fleetplan.importers.kubernetes.client._RETRY_PAUSE_SECONDS", 0.05)
    shop.cluster._answer = lambda *request: (
        Reply(0, {"message": "no answer"}) if shop.cluster.stopped["db"] else answer(*request)
    )
    outcome = shop.execute()
    assert outcome.status == "failed" and "no answer" in outcome.reason and "--abort" in outcome.warnings[0]
    shop.cluster._answer = answer
    shop.finishes()


def test_a_lease_that_is_renewed_elsewhere_refuses_and_one_that_is_not_lapses(shop, tmp_path):
    held = {"metadata": {"name": lease.NAME}, "spec": {"holderIdentity": "bastion/x/y", "leaseDurationSeconds": 0.1}}
    shop.cluster.put("leases", held)

    def renewing(*request):
        shop.cluster.put("leases", held)
        return shop.cluster(*request)

    with pytest.raises(ExecutionError, match="on bastion, is acting"):
        lease.Lease(Api(renewing, ""), tmp_path).vacant(Waiter(1))
    shop.finishes()
    assert not shop.cluster.objects["leases"]


def test_nothing_is_changed_on_a_lease_that_another_has_taken(shop, tmp_path, monkeypatch):
    api = Api(shop.cluster, "")
    with lease.Lease(api, tmp_path).held(Waiter(1)):
        shop.cluster.objects["leases"][lease.NAME]["spec"]["holderIdentity"] = "bastion/x/y"
        monkeypatch.setattr(lease, "_DURATION_SECONDS", 0)
        with pytest.raises(ExecutionError, match="on bastion"):
            api.patch("/api/v1/nodes/n1", {"metadata": {}, "spec": {"unschedulable": True}})
    assert not shop.cluster.nodes_with("unschedulable") and shop.cluster.objects["leases"]


def test_missing_permissions_are_all_named_before_any_change(shop):
    shop.cluster.denied = {("patch", "nodes"), ("delete", "pods")}
    assert shop.execute().obstacles == (
        "this context may not patch nodes across the cluster",
        "this context may not delete pods in namespace shop",
    )
    assert not shop.cluster.writes and not shop.state.exists()


def test_the_documented_roles_grant_exactly_what_is_used():
    manual = (Path(__file__).parents[3] / "docs" / "execute.md").read_text(encoding="utf-8")
    executing, importing = (
        {
            (group, resource, verb)
            for role in YAML(typ="safe").load_all(block)
            for rule in role["rules"]
            for group in rule["apiGroups"]
            for resource in rule["resources"]
            for verb in rule["verbs"]
        }
        for block in re.findall(r"^```yaml\n(.*?)^```$", manual, re.MULTILINE | re.DOTALL)
    )
    assert executing == {(each.group, each.resource, verb) for each in PERMISSIONS for verb in each.verbs}
    assert importing == {(kind.group, kind.plural, "list") for kind in KINDS}
