import copy
import random

from fleetplan_models.errors import InputError

JUNK = ["", "x", "a\0b", "../" * 3, "n" * 300, 0, -1, 2**40, 1.5, True, [], [1], [""], [[]], [{}], {}, {"x": {}}]
ROUNDS = 250


def files(camp):
    sidecar = {"ident": "log", "locality": "local", "supply": "self", "provides": camp.spec("log")}
    notes = {"yah.placement.memory-request-mb": "64", "yah.network": "host", "yah.float": "cluster"}
    slot = {"use": "p", "machines": ["a"], "required": {"regions": ["eu"], "replicas": 1, "memory_mb": 1}}
    return {
        "infra/machines/a.toml": {
            "name": "a",
            "provider": "p",
            "mesh_tags": ["t"],
            "taints": ["no-job"],
            "sovereign_group": "g",
            "allocatable": {"memory_mb": 1024, "cpu_millis": 1000},
        },
        "infra/providers/p.toml": {"id": "p", "kind": "static"},
        "infra/sovereign-groups/g.toml": {"name": "g", "voters": [{"machine": "a", "raft_node_id": 1}]},
        "infra/sources.toml": {
            "source": [{"owner": "o", "kind": "path", "path": "."}, {"owner": "o", "kind": "git", "repo": "r"}]
        },
        "infra/workloads/w.toml": camp.spec(
            "w", requires=[sidecar], annotations=notes, volumes=[{"source": "tmpfs"}], expose={"mesh": {"ports": [80]}}
        ),
        "services/s/service.toml": {"name": "s", "components": [{"id": "c", "workload": camp.spec("c", env=[])}]},
        "services/s/mirrors/prod.toml": {
            "providers": {"bundle": slot},
            "ingress": [{"provider": "passway", "machines": ["a"]}],
            "workload": {"c": {"ident": "c", "env": [{"name": "E"}], "expose": {"mesh": {"ports": [1]}}}},
        },
        "domains/d.toml": {"name": "d", "domain": "d.test", "routes": [{"component": "s/c"}]},
        "cloud/mirrors/m.toml": {"camp": "m", "regions": [], "workloads": ["old"]},
        "cloud/services/old.toml": {"name": "old", "ports": [{"host": 1}]},
        "cloud/topology.toml": {"assignments": [{"mirror": "m", "machine": "a"}]},
        "namespace.toml": {"tenant": "t"},
    }


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def test_any_one_wrong_value_imports_or_is_an_error_with_file_and_field(camp):
    rng, sound, refused = random.Random(11), files(camp), 0
    for path, content in sound.items():
        camp.write(path, content)
    assert list(camp.workloads()) == ["c", "w", "log", "s/bundle", "s/edge", "old"]
    for _ in range(ROUNDS):
        path = rng.choice(list(sound))
        content = copy.deepcopy(sound[path])
        parent, key = rng.choice(list(places(content)))
        if rng.random() < 0.15:
            del parent[key]
        else:
            parent[key] = rng.choice(JUNK)
        camp.write(path, content)
        try:
            camp.imported()
        except InputError as failure:
            refused += 1
            assert all(error.file and error.field for error in failure.errors), (content, failure)
        camp.write(path, sound[path])
    assert 0 < refused < ROUNDS
