import pytest
import tomli_w

from fleetplan.importers.yah import import_yah
from fleetplan_models.errors import InputError


class Workspace:
    """Writes one config root."""

    def __init__(self, root, home=".yah"):
        self.root, self.home = root, root / home
        self.home.mkdir(parents=True)

    def write(self, path, content):
        target = self.home / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(content if isinstance(content, str) else tomli_w.dumps(content))

    def machine(self, name, file=None, **fields):
        self.write(
            file or f"infra/machines/{name}.toml", {"name": name, "provider": "static", "mesh_tags": []} | fields
        )

    def provider(self, name, kind="static"):
        self.write(f"infra/providers/{name}-file.toml", {"schema_version": 1, "id": name, "kind": kind})

    @staticmethod
    def spec(name, memory=256, cpu=100, **fields):
        return {
            "name": name,
            "image": "registry.example/app@sha256:00",
            "tier": "tenant",
            "replicas": 1,
            "restart_policy": "always",
            "resources": {"memory_mb": memory, "cpu_millis": cpu},
            "expose": {"mesh": {"identity": name, "ports": []}},
        } | fields

    def workload(self, name, file=None, **fields):
        self.write(file or f"infra/workloads/{name}.toml", self.spec(name, **fields))

    def service(self, name, **fields):
        self.write(f"services/{name}/service.toml", {"schema_version": 1, "name": name, "domain": "x.test"} | fields)

    def mirror(self, service, env="cloud", **fields):
        if not (self.home / "services" / service / "service.toml").exists():
            self.service(service)
        self.write(f"services/{service}/mirrors/{env}.toml", {"schema_version": 1, "shape": "multi-machine"} | fields)

    def slot(self, service, env="cloud", role="compute", **fields):
        self.mirror(service, env, providers={role: {"kind": "static"} | fields})

    def imported(self, env=None):
        return import_yah(self.root, env=env)

    def workloads(self, env=None):
        return {workload.name: workload for workload in self.imported(env).fleet.workloads}

    def errors(self, env=None):
        with pytest.raises(InputError) as raised:
            self.imported(env)
        return raised.value.errors


@pytest.fixture
def camp(tmp_path):
    return Workspace(tmp_path / "camp")


@pytest.fixture
def another(tmp_path):
    return lambda name, home=".yah": Workspace(tmp_path / name, home)


@pytest.fixture
def runners(camp):
    """The nine machines whose taints yah's own source records."""
    tagged = {
        "us-east-001": ["public-ip"],
        "us-west-001": ["public-ip"],
        "us-south-001": ["no-appliance", "public-ip"],
        "us-west-003": ["no-appliance"],
    }
    for name, taints in tagged.items():
        camp.machine(name, taints=taints, mesh_tags=["tag:cloud-runner"], sovereign_group="prod")
    for name in ("us-west-002", "us-west-015"):
        camp.machine(name, taints=["no-server", "no-appliance"])
    for name in ("us-west-011", "us-west-013", "us-west-014"):
        camp.machine(name, sovereign_group="dev")
    return camp
