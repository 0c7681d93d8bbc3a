import pytest

from fleetplan.explainer.explain import explain
from support.kubernetes import (
    HOSTNAME,
    NAMESPACE,
    PREFERRED,
    REQUIRED,
    ZONE,
    controller,
    node,
    node_affinity,
    pod,
    pod_term,
    thing,
    workloads,
)

NODES = [node("a", {ZONE: "1", "gen": "2"}), node("b", {ZONE: "1", "gen": "10", "zone": "dmz"}), node("c", {ZONE: "2"})]


@pytest.fixture
def feasible(read):
    def nodes_for(spec, *objects, labels=None):
        fleet = read(*objects, pod("new", labels=labels, **spec)).fleet
        return "".join(name for name, verdicts in explain(fleet, "default/new").machines.items() if not verdicts)

    return nodes_for


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"nodeSelector": {ZONE: "1", "gen": "2"}}, "a"),
        ({"nodeSelector": {HOSTNAME: "c"}}, "c"),
        ({"nodeSelector": {HOSTNAME: "gone"}}, ""),
        ({"nodeSelector": {"zone": "dmz"}}, "b"),
        ({"nodeSelector": {"zone": "1"}}, ""),
        ({"affinity": node_affinity([("gen", "NotIn", "2")])}, "bc"),
        ({"affinity": node_affinity([("gen", "Exists"), ("gen", "Gt", "3")])}, "b"),
        ({"affinity": node_affinity([("gen", "Lt", "3")], [("gen", "DoesNotExist")])}, "ac"),
        ({"affinity": node_affinity([])}, ""),
        ({"affinity": node_affinity([], [(ZONE, "In", "2")])}, "c"),
    ],
)
def test_node_selection(feasible, spec, expected):
    assert feasible(spec, *NODES) == expected


def test_a_hostname_label_need_not_be_the_nodes_name(feasible):
    assert feasible({"nodeSelector": {HOSTNAME: "a"}}, node("a", {HOSTNAME: "b"}), node("b", {HOSTNAME: "a"})) == "b"


TAINTED = [
    node("a", taints=[{"key": "k", "value": "v", "effect": "NoSchedule"}]),
    node("b", taints=[{"key": "k", "effect": "NoExecute"}]),
    node("c", taints=[{"key": "k", "effect": "PreferNoSchedule"}]),
    node("d", unschedulable=True),
]


@pytest.mark.parametrize(
    ("toleration", "expected"),
    [
        ({"key": "other"}, "c"),
        ({"key": "k"}, "bc"),
        ({"key": "k", "value": "v"}, "ac"),
        ({"key": "k", "operator": "Exists"}, "abc"),
        ({"operator": "Exists", "effect": "NoSchedule"}, "acd"),
    ],
)
def test_tolerations(feasible, toleration, expected):
    assert feasible({"tolerations": [toleration]}, *TAINTED) == expected


def test_taint_effects_and_preferences(read):
    wish = {"weight": 7, "preference": {"matchExpressions": [{"key": "ssd", "operator": "Exists"}]}}
    imported = read(*TAINTED, pod("p", affinity={"nodeAffinity": {PREFERRED: [wish]}}))
    assert imported.fleet.taints == {
        "k=v:NoSchedule": "repels-new",
        "k:NoExecute": "repels",
        "node.kubernetes.io/unschedulable:NoSchedule": "repels-new",
    }
    wishes = [(str(*each.match), each.weight) for each in workloads(imported)["p"].prefer]
    assert wishes == [("ssd Exists", 7), ("k:PreferNoSchedule DoesNotExist", 100)]
    assert "k:PreferNoSchedule" in imported.fleet.machines[2].labels


def affinity(kind, *terms):
    return {"affinity": {kind: {REQUIRED: terms}}}


DATABASES = [
    pod("db", "a", labels={"app": "db"}),
    pod("db", "c", labels={"app": "db", "tier": "back"}, namespace="other"),
    thing("Namespace", "other", labels={"team": "x"}),
    thing("Namespace", "default"),
]


@pytest.mark.parametrize(
    ("term", "near"),
    [
        (pod_term(app="db"), "a"),
        (pod_term(ZONE, app="db"), "ab"),
        (pod_term(fields={"namespaces": ["other"]}, app="db"), "c"),
        (pod_term(fields={"namespaceSelector": {}}, app="db"), "ac"),
        (pod_term(fields={"namespaceSelector": {"matchLabels": {"team": "x"}}}, app="db"), "c"),
        (pod_term(fields={"namespaceSelector": {}, "mismatchLabelKeys": ["tier"]}, app="db"), "a"),
        (pod_term(fields={"namespaceSelector": {}, "matchLabelKeys": ["tier"]}, app="db"), "c"),
        ({"topologyKey": HOSTNAME}, ""),
    ],
)
def test_pod_affinity_and_its_opposite(feasible, term, near):
    objects, labels = [*NODES, *DATABASES], {"tier": "back"}
    assert feasible(affinity("podAffinity", term), *objects, labels=labels) == near
    assert set(feasible(affinity("podAntiAffinity", term), *objects, labels=labels)) == set("abc") - set(near)


def test_a_running_pods_anti_affinity_keeps_others_away(feasible):
    loner = pod("loner", "a", **affinity("podAntiAffinity", pod_term(ZONE, app="web")))
    assert feasible({}, *NODES, loner, labels={"app": "web"}) == "c"


def test_one_pod_must_match_all_affinity_terms(feasible):
    halves = [pod("x", "a", labels={"app": "db"}), pod("y", "a", labels={"tier": "back"})]
    assert feasible(affinity("podAffinity", pod_term(app="db"), pod_term(tier="back")), *NODES, *halves) == ""


def test_the_first_of_a_kind_goes_anywhere_and_the_rest_follow(feasible, read):
    spec, labels = affinity("podAffinity", pod_term(ZONE, app="web")), {"app": "web"}
    assert feasible(spec, *NODES, labels=labels) == "abc"
    assert feasible(spec, *NODES, pod("first", "a", labels=labels), labels=labels) == "ab"
    (together,) = workloads(read(*NODES, controller("Deployment", "web", spec, replicas=2)))["web"].colocate_with
    assert (together.workload, together.over) == ("default/web", "zone")


def test_anti_affinity_to_itself_is_one_per_machine(read):
    hard = affinity("podAntiAffinity", pod_term(app="web"))
    hard["affinity"]["podAntiAffinity"][PREFERRED] = [{"weight": 9, "podAffinityTerm": pod_term(ZONE, app="web")}]
    web = workloads(read(*NODES, controller("Deployment", "web", hard, replicas=2)))["web"]
    assert (web.max_per_machine, web.separate_from) == (1, ())
    assert [(each.over, each.max_per_domain, each.soft, each.weight) for each in web.spread] == [("zone", 1, True, 9)]


def test_anti_affinity_over_a_label_that_no_node_has_asks_nothing(feasible):
    assert feasible(affinity("podAntiAffinity", pod_term("rack", app="db")), *NODES, *DATABASES) == "abc"


def test_a_label_that_a_selector_reads_tells_an_owners_pods_apart(feasible):
    pods = [pod(f"db-{on}", on, owner="StatefulSet/db", labels={"role": on}) for on in "ab"]
    assert feasible(affinity("podAffinity", pod_term(role="b")), *NODES, *pods) == "b"


def spread(**fields):
    return {"topologySpreadConstraints": [pod_term(ZONE, {"maxSkew": 1, **fields}, app="web")]}


@pytest.mark.parametrize(
    ("fields", "running", "expected"),
    [
        ({"nodeTaintsPolicy": "Honor"}, "a", "c"),
        ({"nodeTaintsPolicy": "Honor"}, "ac", "abc"),
        ({}, "ac", ""),
        ({"nodeTaintsPolicy": "Honor", "minDomains": 3}, "ac", ""),
        ({"nodeTaintsPolicy": "Honor", "minDomains": 2}, "ac", "abc"),
        ({"whenUnsatisfiable": "ScheduleAnyway"}, "a", "abc"),
    ],
)
def test_topology_spread(feasible, fields, running, expected):
    labels = {"app": "web"}
    objects = [*NODES, node("d", {ZONE: "3"}, unschedulable=True), *(pod(on, on, labels=labels) for on in running)]
    assert (
        feasible(spread(**fields), *objects, pod("far", "c", labels=labels, namespace="x"), labels=labels) == expected
    )


def test_a_spread_names_a_selector_only_if_it_takes_others(read):
    web, canary = controller("Deployment", "web", spread()), controller("Deployment", "canary", labels={"app": "web"})
    assert workloads(read(*NODES, web))["web"].spread[0].selector is None
    selector = workloads(read(*NODES, web, canary))["web"].spread[0].selector
    assert selector.labels == {"app": "web", NAMESPACE: "default"}
