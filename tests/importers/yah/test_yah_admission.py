import random

import pytest

from fleetplan.importers.yah import CloudConfig, MachineConfig, PlacementError, RequiredSpec, WorkloadSpec
from fleetplan.solve.admission.admit import admit
from fleetplan_models.errors import InputError

TAINTS = ["no-server", "no-appliance", "no-job", "public-ip"]
VOLUME = {"source": {"named": {"name": "data"}}, "target": "/data"}


def local(*idents):
    return [{"ident": ident, "locality": "local"} for ident in idents]


def sized(memory):
    return {"memory_mb": memory, "cpu_millis": 4000}


def admitted(camp, name):
    """The machine that admits a workload, on which the two routes must agree."""
    machine = CloudConfig.load(camp.root).admit_workload(name).name
    assert admit(camp.imported().fleet, name).machines == (machine,)
    return machine


def test_describe_and_the_counts():
    spec = RequiredSpec(
        tolerates=["no-job"], mesh_tags=["b", "a"], nodes=["n"], regions=["r"], cpu_millis=2, requires_taint="k"
    )
    assert spec.describe() == (
        "required.nodes=[n] + required.regions=[r] + required.mesh_tags=[b,a] + required.tolerates=[no-job]"
        " + cpu_millis>=2 + requires_taint=k"
    )
    assert (spec.replica_count(), spec.is_unconstrained()) == (1, False)
    counted = RequiredSpec(replicas=2)
    assert (counted.describe(), counted.replica_count(), counted.is_unconstrained()) == ("no constraints", 2, True)
    assert RequiredSpec(tolerates=["no-job"]).is_unconstrained()


def test_matches_agrees_with_a_plain_reading_of_the_axes():
    rng = random.Random(7)

    def some(choices, chance):
        return [choice for choice in choices if rng.random() < chance]

    answers = set()
    for _ in range(150):
        memory = rng.choice([None, 0, 512, 1024])
        machine = MachineConfig(
            name=rng.choice("ab"),
            provider=rng.choice("ab"),
            region=rng.choice(["a", "b", None]),
            zone=rng.choice(["a", "b", None]),
            mesh_tags=some("ab", 0.7),
            taints=some(TAINTS, 0.2),
            allocatable=None if memory is None else sized(memory),
        )
        spec = RequiredSpec(
            **{axis: some("ab", 0.15) for axis in ("nodes", "providers", "regions", "zones", "mesh_tags")},
            tolerates=some([*TAINTS, "unheard-of"], 0.5),
            memory_mb=rng.choice([0, 512, 513]),
            requires_taint=rng.choice([None, None, None, "a", "public-ip"]),
            replicas=rng.choice([None, 3]),
        )
        lists = [spec.nodes, spec.providers, spec.regions, spec.zones]
        values = [machine.name, machine.provider, machine.region, machine.zone]
        expected = (
            all(value in allowed for allowed, value in zip(lists, values, strict=True) if allowed)
            and set(spec.mesh_tags) <= set(machine.mesh_tags)
            and (memory is None or spec.memory_mb <= memory)
            and set(machine.taints) <= {*spec.tolerates, "public-ip"}
            and spec.requires_taint in (None, *machine.taints, *machine.mesh_tags)
        )
        assert spec.matches(machine) == expected, (spec, machine)
        answers.add(expected)
    assert answers == {True, False}


def test_look_ups_and_groups(runners):
    runners.provider("hetzner")
    config = CloudConfig.load(runners.root)
    assert config.declared_sovereign_groups() == ["dev", "prod"]
    assert [machine.name[-2:] for machine in config.machines_in_group("dev")] == ["11", "13", "14"]
    assert config.provider("hetzner").kind == "static"
    assert [config.provider("hetzner-file"), config.machine("x"), config.service("x"), config.workload("x")] == [
        None
    ] * 4
    assert config.resolve_machine(RequiredSpec()).name == "us-east-001"
    assert config.resolve_machine_by_mesh_tags(["tag:cloud-runner"]).name == "us-east-001"
    assert config.resolve_machine_by_mesh_tags(["tag:absent"]) is None


def test_a_refusal_gives_the_description_the_candidates_and_the_shortfall(runners):
    config = CloudConfig.load(runners.root)
    with pytest.raises(PlacementError, match=r"regions=\[mars\]; declared machines: us-east-001, .*-015$") as raised:
        config.resolve_machine(RequiredSpec(regions=["mars"]))
    assert [verdict.rule for verdict in raised.value.admission.candidates["us-east-001"]] == ["regions"]
    with pytest.raises(PlacementError, match="only 2 of 3 machines match"):
        config.resolve_machines(RequiredSpec(mesh_tags=["tag:cloud-runner"], replicas=3))


def test_an_empty_workspace_refuses(camp):
    with pytest.raises(PlacementError, match="declared machines: none"):
        CloudConfig.load(camp.root).resolve_machine(RequiredSpec())


def test_admission_within_a_group(runners):
    runners.workload("web", replicas=50)
    runners.workload("pinned", annotations={"yah.node-selector.node": "us-east-001"})
    config = CloudConfig.load(runners.root)
    assert config.admit_workload_in_group(config.workload("web"), "dev").name == "us-west-011"
    assert config.admit_workload(WorkloadSpec(**runners.spec("new"))).name == "us-east-001"
    with pytest.raises(PlacementError, match="group 'dev': us-west-011, us-west-013, us-west-014"):
        config.admit_workload_in_group("pinned", "dev")
    with pytest.raises(PlacementError, match="declared groups: dev, prod"):
        config.admit_workload_in_group("web", "deb")
    with pytest.raises(InputError, match="did you mean 'web'"):
        config.admit_workload("webb")


@pytest.mark.parametrize(
    ("fields", "archetype", "movable"),
    [
        ({}, "server", None),
        ({"restart_policy": "never"}, "job", None),
        ({"restart_policy": {"on_failure": {}}}, "server", None),
        ({"restart_policy": "never", "volumes": [{"source": {"tmpfs": {}}}]}, "appliance", False),
        ({"archetype": "server", "volumes": [{"source": {"tmpfs": {}}}]}, "server", None),
        ({"archetype": "job", "volumes": [VOLUME]}, "job", False),
    ],
)
def test_a_workload_is_repelled_only_by_its_own_archetypes_taint(camp, fields, archetype, movable):
    camp.machine("a", taints=[f"no-{archetype}"])
    camp.machine("b", taints=[taint for taint in TAINTS if taint != f"no-{archetype}"])
    camp.workload("w", **fields)
    assert (admitted(camp, "w"), camp.workloads()["w"].movable) == ("b", movable)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"annotations": {"yah.node-selector.mesh-tags": " x, ,y "}}, "tagged"),
        ({"annotations": {"yah.node-selector.mesh-tags": ""}}, "first"),
        ({"annotations": {"yah.node-selector.node": "public"}}, "public"),
        ({"annotations": {"yah.placement.requires-taint": "public-ip"}}, "public"),
        ({"annotations": {"yah.exec": "native"}}, "tagged"),
        ({"memory": 2048}, "public"),
        ({"memory": 2048, "annotations": {"yah.placement.memory-request-mb": "1024"}}, "first"),
        ({"resources": sized(2048) | {"memory_request_mb": 1024}}, "first"),
        ({"resources": sized(2048) | {"memory_request_mb": 0}}, "public"),
    ],
)
def test_annotations_and_the_memory_request(camp, fields, expected):
    camp.machine("first", allocatable=sized(1024), mesh_tags=["x"])
    camp.machine("public", taints=["public-ip"])
    camp.machine("tagged", mesh_tags=["x", "y", "cap:native-exec"])
    camp.workload("w", **fields)
    assert admitted(camp, "w") == expected


def test_what_is_committed_is_subtracted(camp):
    camp.machine("a", allocatable=sized(1024), committed={"memory_mb": 769})
    camp.machine("b", allocatable=sized(1024), committed={"memory_mb": 768})
    camp.workload("w")
    assert admitted(camp, "w") == "b"


def test_a_local_group_sums_its_requests_and_joins_its_tags_and_archetypes(camp):
    camp.machine("a-small", allocatable=sized(767), mesh_tags=["x"])
    camp.machine("b-untagged")
    camp.machine("c-tainted", mesh_tags=["x"], taints=["no-appliance"])
    camp.machine("d-right", allocatable=sized(768), mesh_tags=["x"], taints=["no-job"])
    sidecar = {"ident": "log", "locality": "local", "supply": "self", "provides": camp.spec("log")}
    camp.workload("web", requires=[*local("db.mesh"), sidecar, {"ident": "huge"}])
    identity, tags = {"mesh": {"identity": "db.mesh"}}, {"yah.node-selector.mesh-tags": "x"}
    camp.workload("db", volumes=[VOLUME], expose=identity, annotations=tags)
    camp.workload("huge", memory=10**6)
    assert admitted(camp, "web") == "d-right"
    assert (admitted(camp, "db"), camp.workloads()["web"].movable) == ("a-small", False)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_circle_of_requirements_counts_each_member_once(camp, size):
    camp.machine("a", allocatable=sized(256 * size - 1))
    camp.machine("b", allocatable=sized(256 * size))
    for index in range(size):
        camp.workload(f"w{index}", requires=local(f"w{index}", f"w{(index + 1) % size}"))
    assert admitted(camp, "w0") == "b"


def test_sidecars_follow_their_requirers_count_and_keep_distinct_names(camp):
    sidecar = {"ident": "log", "locality": "local", "supply": "self", "provides": camp.spec("log")}
    camp.workload("a", replicas=2, requires=[sidecar])
    camp.workload("b", replicas=3, requires=[sidecar])
    assert {name: each.replicas for name, each in camp.workloads().items()} == {"a": 2, "b": 3, "log": 2, "b/log": 3}


def test_what_a_workload_loses_is_listed_by_field(camp):
    requires = [*local("ghost"), {"ident": "other", "locality": "prefer-local"}]
    annotations = {"yah.node-selector.mesh-tag": "x", "team": "y"}
    camp.workload("w", replicas=2, volumes=[VOLUME], requires=requires, annotations=annotations)
    fields = [loss.field for loss in camp.imported().not_carried]
    assert fields == ["replicas", "annotations.yah.node-selector.mesh-tag", "requires[0]", "requires[1]"]


def test_host_networking_takes_host_ports(camp):
    expose = {"mesh": {"ports": [80, {"name": "admin", "port": 81}, {"name": "any"}]}}
    camp.workload("host", expose=expose, annotations={"yah.network": "host"})
    camp.workload("mesh", expose=expose)
    assert [each.host_ports for each in camp.workloads().values()] == [("tcp/80", "tcp/81"), ()]


def test_ephemeral_machines_come_last_for_workloads_only(camp):
    camp.machine("a", availability="ephemeral")
    camp.machine("b")
    camp.workload("w")
    config = CloudConfig.load(camp.root)
    assert (config.admit_workload("w").name, config.resolve_machine(RequiredSpec()).name) == ("b", "a")
    camp.slot("shop", required={"providers": ["static"]})
    fleet = camp.imported().fleet
    assert (admit(fleet, "w").machines, admit(fleet, "shop").machines) == (("b",), ("a",))


def test_a_floating_workload_stays_among_one_groups_participants(camp):
    camp.machine("a")
    camp.machine("b", sovereign_group="dev", taints=["no-server"])
    camp.machine("c", sovereign_group="prod", sovereign_participation="out")
    camp.machine("d", sovereign_group="prod")
    camp.machine("e", sovereign_group="dev")
    camp.machine("f", sovereign_group="prod")
    camp.workload("w", replicas=2, annotations={"yah.float": "cluster"})
    assert admit(camp.imported().fleet, "w").machines == ("d", "f")
    assert CloudConfig.load(camp.root).admit_workload("w").name == "d"


def test_an_appliance_is_lost_with_its_machine_unless_it_floats(camp):
    camp.machine("a", sovereign_group="prod")
    camp.workload("fixed", volumes=[VOLUME])
    camp.workload("floating", volumes=[VOLUME], annotations={"yah.float": "cluster"})
    camp.workload("server")
    assert [each.on_failure for each in camp.workloads().values()] == ["drop", "replace", "replace"]


@pytest.mark.parametrize(
    ("annotations", "said"),
    [
        ({"yah.trust": "untrusted"}, "may not share a kernel"),
        ({"yah.trust": "untrustd"}, "did you mean 'untrusted'"),
        ({}, "names no role"),
        ({"yah.node-selector.mesh-tags": "role:public-uptim"}, "did you mean 'role:public-uptime'"),
        ({"yah.node-selector.mesh-tags": "role:best-effort"}, "hosts no singleton"),
    ],
)
def test_trust_and_roles_bind(camp, annotations, said):
    camp.machine("a", mesh_tags=["role:public-uptime", "role:best-effort", "cap:microvm"])
    sound = {"yah.trust": "untrusted", "yah.exec": "microvm", "yah.node-selector.mesh-tags": "role:public-uptime"}
    camp.workload("w", annotations=sound)
    assert admit(camp.imported().fleet, "w").machines == ("a",)
    camp.workload("w", annotations=annotations)
    assert said in camp.errors()[0].message
    with pytest.raises(PlacementError, match=said):
        CloudConfig.load(camp.root).admit_workload("w")
