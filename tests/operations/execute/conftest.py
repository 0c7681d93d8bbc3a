from contextlib import nullcontext
from importlib import import_module

import pytest

import fleetplan
from fleetplan.importers.kubernetes import live
from fleetplan.importers.kubernetes.client import Api
from support.fake_cluster import FakeCluster, node_of


class Desk:
    """A fake cluster, with a fleet imported from it and a plan of given waves."""

    def __init__(self, folder):
        self.cluster, self.file = FakeCluster(), folder / "fleet.json"
        self.state = folder / "fleet.state.json"

    def add_nodes(self, count):
        for number in range(1, count + 1):
            self.cluster.add_node(f"n{number}")

    def write_plan(self, *waves, buy=(), **extra):
        """Each wave is as in `start web n1, stop db n2, release n2`."""
        fleet = fleetplan.import_cluster("fake").fleet
        offer = {"name": "large", "price": 1, "zones": ["a"], "allocatable": {"cpu": 4, "pods": 110}}
        machines = [machine.replace(price=1) for machine in fleet.machines]
        fleetplan.save(fleet.replace(machines=machines, instance_types=[offer] if buy else []), self.file)
        placement = {each.name: list(each.running) for each in fleet.workloads}
        actions = [[self._action(text, placement) for text in wave.split(",")] for wave in waves]
        release = [each["machine"] for wave in actions for each in wave if each["action"] == "release"]
        orders = [{"name": name, "instance_type": "large", "zone": "a"} for name in buy]
        self.plan = fleetplan.Plan(placement=placement, waves=actions, release=release, buy=orders, **extra)

    @staticmethod
    def _action(text, placement):
        action, *app, machine = text.split()
        if not app:
            return {"action": action, "machine": machine}
        nodes = placement[f"shop/{app[0]}"]
        nodes.append(machine) if action == "start" else nodes.remove(machine)
        return {"action": action, "machine": machine, "workload": f"shop/{app[0]}"}

    def execute(self, **options):
        return fleetplan.execute(self.file, self.plan, **{"context": "fake", "yes": True, "timeout": 0.1} | options)

    def pod_on(self, node):
        return next(name for name, pod in self.cluster.pods.items() if node_of(pod) == node)

    def finishes(self):
        outcome = self.execute(timeout=20)
        assert outcome.status == "done", (outcome.reason, outcome.obstacles, outcome.violations)
        planned = {name.removeprefix("shop/"): sorted(nodes) for name, nodes in self.plan.placement.items()}
        assert self.cluster.seats() == planned
        assert self.cluster.nodes_with("unschedulable") == set(self.plan.release)
        assert not self.cluster.nodes_with("taints")
        assert "fleetplan.io/copy" not in str(self.cluster.pods) and "deletion-cost" not in str(self.cluster.pods)


@pytest.fixture
def new_desk(tmp_path_factory, monkeypatch):
    def make():
        desk = Desk(tmp_path_factory.mktemp("desk"))
        for module in (live, import_module("fleetplan.operations.execute.execute")):
            monkeypatch.setattr(module, "connect", lambda _: nullcontext(Api(desk.cluster, "the fake cluster")))
        return desk

    return make


@pytest.fixture
def desk(new_desk):
    return new_desk()


@pytest.fixture
def new_shop(new_desk):
    """A plan that empties two of four Nodes: by copies for `web`, and by an eviction for `db`."""

    def make():
        desk = new_desk()
        desk.add_nodes(4)
        desk.cluster.add_owner("Deployment", "web", on=["n3", "n4"])
        desk.cluster.add_owner("StatefulSet", "db", on=["n1", "n3"])
        desk.cluster.set_budget("web", 2)
        desk.cluster.set_budget("db", 1)
        desk.write_plan(
            "start web n1",
            "stop web n3, stop db n3",
            "start web n2, start db n1, release n3",
            "stop web n4",
            "release n4",
        )
        return desk

    return make


@pytest.fixture
def shop(new_shop):
    return new_shop()
