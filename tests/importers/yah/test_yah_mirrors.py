import json

import pytest
from typer.testing import CliRunner

from fleetplan.cli.app import app
from fleetplan.importers.yah import CloudConfig
from fleetplan.solve.admission.admit import admit


def placed(camp, name, env=None):
    return list(admit(camp.imported(env).fleet, name).machines)


@pytest.mark.parametrize(
    ("tolerates", "expected"),
    [([], ["us-east-001", "us-west-001"]), (["no-appliance"], ["us-east-001", "us-south-001"])],
)
def test_two_cloud_runners_by_every_route(runners, tmp_path, tolerates, expected):
    runners.slot("shop", required={"mesh_tags": ["tag:cloud-runner"], "replicas": 2, "tolerates": tolerates})
    config = CloudConfig.load(runners.root)
    required = config.service("shop").mirrors["cloud"].providers["compute"].required
    assert [machine.name for machine in config.resolve_machines(required)] == expected
    written = tmp_path / "fleet.toml"
    assert CliRunner().invoke(app, ["import", "yah", str(runners.root), "--out", str(written)]).exit_code == 0
    for fleet in (runners.root, written):
        result = CliRunner().invoke(app, ["admit", str(fleet), "shop", "--json"])
        assert json.loads(result.stdout)["machines"] == expected


def test_a_slot_is_repelled_by_every_taint_that_it_does_not_tolerate(camp):
    camp.machine("oslo-1", mesh_tags=["tag:web"], taints=["no-job"])
    camp.slot("shop", required={"mesh_tags": ["tag:web"], "tolerates": ["no-job"]})
    camp.slot("blog", required={"mesh_tags": ["tag:web"]})
    assert (placed(camp, "shop"), placed(camp, "blog")) == (["oslo-1"], [])


def test_slots_are_named_for_their_service_and_role(camp):
    camp.machine("a")
    camp.workload("blog")
    pinned = {"kind": "static", "machine": "a", "zone": "shop.test"}
    hosted = {"kind": "cloudflare"}
    camp.mirror("shop", providers={"compute": pinned, "compute:api": pinned, "db": pinned, "static": hosted})
    camp.slot("blog", machine="a")
    workloads = camp.workloads()
    assert list(workloads) == ["blog", "blog/compute", "shop", "shop/compute:api", "shop/db"]
    assert (workloads["shop/db"].service, workloads["shop"].required.zones) == ("shop", ())


@pytest.mark.parametrize(
    ("role", "fields", "expected"),
    [
        ("compute", {"machine": "c", "machines": ["b"]}, ["c"]),
        ("compute", {"machines": ["c", "b", "b"]}, ["b", "c"]),
        ("compute", {"machines": []}, ["a"]),
        ("bundle", {"machine": "c", "machines": ["b"]}, ["b"]),
        ("bundle", {"machine": "c"}, ["a"]),
    ],
)
def test_which_of_machine_machines_and_required_decides(camp, role, fields, expected):
    camp.machine("a", region="eu")
    camp.machine("b")
    camp.machine("c")
    camp.slot("shop", role=role, required={"regions": ["eu"]}, **fields)
    assert placed(camp, *camp.workloads()) == expected


def test_a_pin_is_checked(camp):
    camp.machine("a", taints=["no-server"], allocatable={"memory_mb": 512, "cpu_millis": 1})
    camp.slot("repelled", machine="a")
    camp.slot("tolerant", machine="a", required={"tolerates": ["no-server"]})
    camp.slot("large", machine="a", required={"tolerates": ["no-server"], "memory_mb": 513})
    assert [placed(camp, name) for name in ("repelled", "tolerant", "large")] == [[], ["a"], []]


@pytest.mark.parametrize(
    ("slot", "field", "words"),
    [
        ({"required": {"mesh_tag": ["x"]}}, ".required.mesh_tag", "did you mean 'mesh_tags'"),
        ({"required": {"regions": "eu"}}, ".required.regions", "should be a list"),
        ({"required": "eu"}, ".required", "should be a table"),
        ({"required": {"regions": ["eu"], "replicas": 0}}, ".required.replicas", "at least 1"),
        ({"requried": {"regions": ["eu"]}}, "", "did you mean 'required'"),
        ({"required": {}}, ".required", "unconstrained"),
        ({"required": {"replicas": 2, "tolerates": ["no-job"]}}, ".required", "unconstrained"),
        ({"machines": ["oslo1"]}, ".machines", "did you mean 'oslo-1'"),
        ({"required": {"nodes": ["gone"]}}, ".required.nodes", "no machine is named 'gone'"),
    ],
)
def test_a_wrong_slot_is_an_error(camp, slot, field, words):
    camp.machine("oslo-1")
    camp.slot("shop", **slot)
    (error,) = camp.errors()
    assert error.file.endswith("cloud.toml") and error.field == f"providers.compute{field}"
    assert words in error.message


def test_only_a_slot_behind_an_ingress_may_be_unconstrained_and_a_bundle_never(camp):
    camp.machine("a")
    slot = {"kind": "static", "required": {}}
    camp.mirror("shop", providers={"compute": slot}, ingress="passway")
    assert placed(camp, "shop") == ["a"]
    for bundle in (slot, {"kind": "static"}):
        camp.mirror("shop", providers={"bundle": bundle}, ingress="passway")
        assert camp.errors()[0].field.startswith("providers.bundle")


def test_requires_taint_in_a_mirror_is_reported_and_not_applied(camp):
    camp.machine("a")
    camp.slot("shop", required={"providers": ["static"], "requires_taint": "public-ip"})
    assert placed(camp, "shop") == ["a"]
    assert camp.imported().not_carried[0].field == "providers.compute.required.requires_taint"


def test_an_edge_that_names_machines_is_a_server_on_each(runners):
    edges = [{"provider": "passway", "machines": ["us-east-001", "us-south-001"]}, {"provider": "passway"}]
    runners.mirror("shop", ingress=edges)
    runners.mirror("blog", ingress="passway", ingress_machines=["us-west-002"])
    assert list(runners.workloads()) == ["blog/edge", "shop/edge"]
    assert (placed(runners, "shop/edge"), placed(runners, "blog/edge")) == (["us-east-001", "us-south-001"], [])
    runners.mirror("shop", ingress=edges, ingress_machines=["us-east-001"])
    assert "has both" in runners.errors()[0].message


def test_the_environment_is_the_one_asked_for_else_all_of_them(camp):
    for name in "abcd":
        camp.machine(name)
    camp.slot("shop", "sim", machine="a")
    assert placed(camp, "shop") == placed(camp, "shop", "pond") == placed(camp, "shop", "local-sim") == ["a"]
    camp.slot("shop", "staging", machine="b")
    assert list(camp.workloads()) == ["shop@pond", "shop@staging"]
    camp.slot("shop", "cloud", machine="c")
    camp.slot("shop", "prod", machine="d")
    assert placed(camp, "shop") == placed(camp, "shop", "cloud") == ["d"]
    assert placed(camp, "shop", "staging") == placed(camp, "shop@staging") == ["b"]
    assert "did you mean 'staging'" in camp.errors("stagin")[0].message


def test_mirrors_with_no_service_file_are_reported(camp):
    camp.write("services/shop/mirrors/cloud.toml", {})
    assert "no service.toml" in camp.imported().not_carried[0].message


def newer_service(camp, **workload):
    base = {
        "replicas": 1,
        "resources": {"memory_mb": 512, "cpu_millis": 500},
        "annotations": {"yah.node-selector.mesh-tags": "role:public-uptime"},
    }
    component = {"id": "api", "kind": "binary", "path": ".", "role": "compute", "workload": base | workload}
    camp.write("services/shop/service.toml", {"name": "shop", "address": {"kind": "node"}, "components": [component]})


def test_a_components_workload_is_its_base_merged_with_one_mirrors_overlay(camp):
    camp.workload("cache")
    camp.workload("log")
    newer_service(camp, requires=[{"ident": "cache", "locality": "local"}])
    overlay = {
        "ident": "shop-api",
        "resources": {"memory_request_mb": 128},
        "annotations": {"yah.exec": "microvm"},
        "requires": [{"ident": "log", "locality": "local"}],
    }
    camp.mirror("shop", "prod", workload={"api": overlay})
    camp.mirror("shop", "cloud")
    workload = camp.workloads()["shop-api"]
    assert workload.requests == {"memory_mb": 128, "cpu_millis": 500}
    assert workload.required.mesh_tags == ("role:public-uptime", "cap:microvm")
    assert ([str(peer) for peer in workload.colocate_with], workload.service) == (["cache", "log"], "shop")
    assert "shop-api" not in camp.workloads("cloud")


def test_the_newer_formats_own_rules(camp):
    camp.machine("a")
    newer_service(camp)
    camp.slot("shop", "prod", role="bundle", machines=["a"])
    assert camp.workloads()["shop/bundle"].required.mesh_tags == ("cap:bundle-serving",)
    slots = {"compute": {"kind": "static", "machine": "a"}}
    camp.mirror("shop", "prod", providers=slots, workload={"api": {"ident": "x"}, "apy": {}})
    assert [error.field for error in camp.errors()] == ["providers.compute", "workload.apy"]


def test_a_pin_is_checked_as_a_server(camp):
    camp.machine("a", taints=["no-appliance"])
    camp.machine("b", taints=["no-server"])
    camp.slot("shop", machines=["a"])
    camp.slot("blog", machines=["b"])
    assert (placed(camp, "shop"), placed(camp, "blog")) == (["a"], [])


def test_each_environment_needs_its_own_partner(camp):
    camp.machine("a")
    needing = camp.spec("api", requires=[{"ident": "db", "locality": "local"}])
    camp.service("s", components=[{"id": "api", "workload": needing}, {"id": "db", "workload": camp.spec("db")}])
    for env in ("dev", "prod"):
        camp.mirror("s", env, workload={"api": {}, "db": {}})
    partners = {name: [peer.workload for peer in each.colocate_with] for name, each in camp.workloads().items()}
    assert partners == {"api": ["db"], "db": [], "api@dev": ["db@dev"], "db@dev": []}
