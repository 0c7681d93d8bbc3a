import subprocess
import sys

import pytest

from fleetplan.importers.yah import CloudConfig, import_yah, is_workspace
from fleetplan.operations.load import validate
from fleetplan_models.errors import InputError


def names(config):
    return [machine.name for machine in config.machines]


def lend(camp, *sources):
    camp.write("infra/sources.toml", {"source": list(sources)})


def by_path(owner, **fields):
    return {"owner": owner, "kind": "path", "path": f"../{owner}"} | fields


def test_a_workspace_is_the_parent_of_dot_yah_or_one_config_root(camp, another, tmp_path):
    sibling = another("camp", ".noise")
    assert not is_workspace(sibling.home)
    sibling.machine("a")
    assert all(map(is_workspace, (camp.root, camp.home, sibling.home)))
    assert not any(map(is_workspace, (tmp_path, tmp_path / "absent", sibling.home / "infra/machines/a.toml")))
    with pytest.raises(InputError, match="not a yah workspace"):
        import_yah(tmp_path)


def test_asking_about_a_folder_loads_no_models():
    code = "import sys; from fleetplan.importers.yah import is_workspace; print('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_machines_come_in_bytewise_file_order_then_legacy_then_borrowed(camp, another):
    for file, name in {"n2": "v", "n10": "w", "a": "x", "a-1": "y", "Z": "z"}.items():
        camp.machine(name, f"infra/machines/{file}.toml")
    camp.write("infra/machines/notes.md", "not a machine")
    camp.machine("old", "cloud/machines/0.toml")
    camp.machine("x", "cloud/machines/x.toml", region="shadowed")
    another("lender").machine("a")
    lend(camp, by_path("lender"))
    config = CloudConfig.load(camp.root)
    assert names(config) == ["z", "y", "x", "w", "v", "old", "a"]
    assert config.machine("x").region is None
    assert names(import_yah(camp.home).fleet) == names(config)


def test_a_machine_keeps_what_placement_reads_and_the_rest_is_ignored(camp):
    shared = {"region": "eu", "zone": "eu-1", "arch": "x86_64", "sovereign_group": "prod"}
    size = {"memory_mb": 8192, "cpu_millis": 4000}
    camp.machine("a", **shared, server_type="cx32", allocatable=size, connect={"ssh": 1}, nickname="ann", ssh_keys=[1])
    imported = camp.imported()
    assert imported.strict().machines[0].model_dump(exclude_unset=True) == shared | {
        "name": "a",
        "provider": "static",
        "instance_type": "cx32",
        "sovereign_role": "voter",
        "allocatable": size,
    }
    assert CloudConfig.load(camp.root).machine("a").nickname == "ann"


def test_a_second_file_of_one_name_and_a_misspelt_key_are_not_dropped_in_silence(camp):
    camp.machine("a", taint=["no-job"])
    camp.machine("a", "infra/machines/b.toml")
    assert sorted(loss.field for loss in camp.imported().not_carried) == ["name", "taint"]


def test_every_mistake_is_reported_at_once_with_file_and_field(camp):
    camp.machine("a", taints="no-server")
    camp.machine("b", allocatable={"memory_mb": 1})
    camp.write("infra/machines/c.toml", "name = ")
    found = {error.file.rpartition("/")[2]: error for error in camp.errors()}
    assert (found["a.toml"].field, found["b.toml"].field) == ("taints", "allocatable.cpu_millis")
    assert found["c.toml"].field.startswith("line 1")


def test_local_wins_then_the_earlier_source_and_an_unselected_machine_claims_no_name(camp, another):
    first = another("first")
    camp.machine("mine")
    first.machine("mine", mesh_tags=["tag:lent"])
    first.machine("both", mesh_tags=["tag:lent"])
    first.machine("named")
    first.machine("unselected")
    first.provider("theirs")
    for name in ("both", "unselected"):
        camp.machine(name, f"cache/infra/second/sub/machines/{name}.toml")
    git = {"owner": "second", "kind": "git", "repo": "r.git", "subdir": "sub", "mode": "manage"}
    lend(camp, by_path("first", select=["tag:lent", "named", "un*"]), git)
    config = CloudConfig.load(camp.root)
    assert {name: tuple(origin.model_dump().values()) for name, origin in config.machine_origins.items()} == {
        "both": ("first", "path:../first", "read-only"),
        "named": ("first", "path:../first", "read-only"),
        "unselected": ("second", "git:r.git@main", "manage"),
    }
    assert config.provider_origins["theirs"].owner == "first"
    assert any("'un*'" in note.message for note in config.notes)


def test_sources_in_a_circle_lend_only_their_own_machines(camp, another):
    lender, third = another("lender"), another("third")
    for workspace, name in ((camp, "a"), (lender, "b"), (third, "c")):
        workspace.machine(name)
    lend(camp, by_path("camp"), by_path("lender"))
    lend(lender, by_path("camp"), by_path("third"))
    config = CloudConfig.load(camp.root)
    assert (names(config), list(config.machine_origins)) == (["a", "b"], ["b"])


def test_a_bad_borrowed_file_and_a_missing_source_cost_only_themselves(camp, another):
    lender = another("lender")
    lender.machine("good")
    lender.write("infra/machines/bad.toml", "name = 1\nprovider = 'p'\nmesh_tags = []")
    lend(camp, by_path("lender"), by_path("gone"))
    imported = camp.imported()
    assert names(imported.fleet) == ["good"]
    assert [loss.field for loss in imported.not_carried] == ["name", "source[1]"]


def test_every_use_must_name_an_own_provider_in_every_environment(camp, another):
    another("lender").provider("borrowed")
    lend(camp, by_path("lender"))
    camp.provider("hetzner", "hetzner")
    camp.mirror("shop", providers={"compute": {"use": "hetzner"}})
    camp.mirror(
        "shop",
        "staging",
        providers={"a": {"use": "hetzer", "kind": "static"}, "b": {"use": "borrowed"}},
        ingress=[{"provider": "passway", "use": "nobody"}],
    )
    found = {error.field: error.message for error in camp.errors("cloud")}
    assert list(found) == ["providers.a.use", "providers.b.use", "ingress[0].use"]
    assert "did you mean 'hetzner'" in found["providers.a.use"] and "only borrowed" in found["providers.b.use"]


def test_a_sibling_root_gets_no_overlay_and_no_legacy_files(camp, another):
    another("lender").machine("lent")
    sibling = another("camp", ".noise")
    camp.machine("main")
    sibling.machine("own")
    sibling.machine("old", "cloud/machines/old.toml")
    sibling.workload("web")
    sibling.slot("shop", machine="own")
    for root in (camp, sibling):
        lend(root, by_path("lender"))
    config = CloudConfig.load_from_config_dir(sibling.home, camp.root)
    assert (names(config), config.workloads, config.machine_origins) == (["own"], (), {})
    assert [workload.name for workload in import_yah(sibling.home).fleet.workloads] == ["shop"]
    assert names(camp.imported().fleet) == ["main", "lent"]
    assert [note.file for note in camp.imported().notes] == [str(sibling.home)]
    sibling.write("namespace.toml", {"namespace": "yah"})
    assert "already those of" in camp.errors()[0].message


def test_a_list_of_voters_sets_the_roles(camp):
    camp.machine("a", sovereign_group="prod")
    camp.machine("b", sovereign_group="prod", host_machine="a")
    camp.machine("c", sovereign_group="dev", sovereign_participation="out")
    voters = [{"machine": "a", "raft_node_id": 1}]
    camp.write("infra/sovereign-groups/prod.toml", {"name": "prod", "voters": voters})
    assert [machine.sovereign_role for machine in camp.imported().fleet.machines] == ["voter", "non-voter", "non-voter"]
    camp.write("infra/sovereign-groups/prod.toml", {"name": "prod", "voters": [*voters, {"machine": "b"}]})
    assert "two voters on one host" in camp.errors()[0].message


def test_domains_are_looked_up_and_their_components_must_exist(camp):
    camp.service("shop", components=[{"id": "site", "kind": "mesofact-static", "path": ".", "role": "static"}])
    domain = {"name": "www", "domain": "www.test", "front_door": "worker"}
    camp.write("domains/www.toml", domain | {"routes": [{"path": "/*", "mode": "static", "component": "shop/site"}]})
    config = CloudConfig.load(camp.root)
    assert (config.domain("www").domain, config.domain("other")) == ("www.test", None)
    camp.write("domains/shop.toml", domain | {"routes": [{"component": "shop/sight"}]})
    assert [error.field for error in camp.errors()] == ["name", "routes[0].component"]


def test_legacy_services_run_where_the_topology_puts_their_mirror(camp):
    camp.machine("a")
    camp.machine("b")
    camp.workload("web", memory=1)
    camp.workload("web", "cloud/workloads/web.toml", memory=2)
    camp.workload("cron", "cloud/workloads/cron.toml")
    camp.write("cloud/mirrors/one/mirror.toml", {"rig": "old", "regions": ["pdx"], "services": ["db"]})
    camp.write("cloud/services/db.toml", {"name": "db", "ports": [{"host": 5432, "container": 1}]})
    camp.write("cloud/services/idle.toml", {"name": "idle"})
    camp.write("cloud/topology.toml", {"assignments": [{"mirror": "one", "machine": "b"}]})
    workloads = camp.workloads()
    assert list(workloads) == ["web", "cron", "db"]
    assert workloads["web"].requests["memory_mb"] == 1
    assert (workloads["db"].required.nodes, workloads["db"].host_ports) == (("b",), ("tcp/5432",))
    assert [loss.field for loss in camp.imported().not_carried] == ["regions", "name"]
    assert CloudConfig.load(camp.root).legacy_mirror("old").workloads == ("db",)


def test_an_inert_taint_fails_only_the_validation_of_its_own_workspace(camp, another):
    owner = another("owner")
    owner.machine("a", taints=["no-servers"])
    owner.workload("w", annotations={"yah.placement.requires-taint": "no-servers"})
    assert CloudConfig.load(owner.root).admit_workload("w").name == "a"
    assert "did you mean 'no-server'" in owner.imported().not_carried[0].message
    assert "inert" in validate(owner.root).errors[0].message
    lend(camp, {"owner": "owner", "kind": "path", "path": "../owner"})
    assert [machine.name for machine in camp.imported().strict().machines] == ["a"]
    assert not validate(camp.root).errors
