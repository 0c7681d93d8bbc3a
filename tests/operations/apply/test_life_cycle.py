"""Plan, record a part, edit or import again, and plan: no replica, purchase or commitment is ever lost.

A model of the real fleet follows the actions by plain counting, and every load must agree with it.
"""

import random
from collections import Counter

import pytest

import fleetplan
from fleetplan.fleet.state.stamp import stamped
from fleetplan.operations.apply.journal import open_journal
from operations.apply.test_apply import Site

DOCUMENT = {
    "policy": {"goals": ["cost"]},
    "machines": [{"name": name, "instance_type": "big"} for name in "abc"],
    "instance_types": [
        {"name": "big", "price": 5, "allocatable": {"cpu": 6}},
        {"name": "small", "price": 1, "allocatable": {"cpu": 3}},
    ],
    "commitments": [{"instance_type": "small", "count": {"min": 0, "max": 9}, "price": 0.6}],
    "workloads": [
        {"name": "web", "replicas": 2, "requests": {"cpu": 2}, "running": ["a", "b"]},
        {"name": "db", "requests": {"cpu": 1}, "host_ports": ["tcp/1"], "running": ["c"]},
    ],
}


class World:
    def __init__(self, folder, seed):
        self.site, self.dice = Site(folder, DOCUMENT), random.Random(seed)
        self.machines = dict.fromkeys("abc", "big")
        self.replicas = Counter((each["name"], home) for each in DOCUMENT["workloads"] for home in each["running"])
        self.reserved = self.serial = 0

    def fresh_name(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def carry_out(self, plan, share):
        with open_journal(self.site.path, plan) as journal:
            if journal.progress.refusal:
                return
            if not journal.progress.begun:
                self.reserved += sum(each.amount for each in plan.new_commitments)
            journal.record()
            for _ in range(round(share * len(journal.left()))):
                left = journal.left()
                self.act(journal, self.dice.choice([step for step in left if step.wave == left[0].wave]))

    def act(self, journal, step):
        action = step.action
        if action.action == "buy":
            name = self.fresh_name("node")
            self.machines[name] = journal.purchase(action.machine).instance_type
            return journal.record_purchase(step, name)
        if action.action == "release":
            del self.machines[action.machine]
        else:
            self.replicas[action.workload, action.machine] += 1 if action.action == "start" else -1
        return journal.record(step)

    def edit(self):
        document, dice = self.site.document, self.dice
        workload = dice.choice(document["workloads"])
        match dice.randrange(7):
            case 0:
                workload["replicas"] = dice.randint(1, 3)
            case 1:
                workload["revision"] = self.fresh_name("v")
            case 2:
                document["workloads"].append({"name": self.fresh_name("w"), "requests": {"cpu": 1}})
            case 3 if len(document["workloads"]) > 1:
                document["workloads"].remove(workload)
            case 4:
                document["commitments"] = [DOCUMENT["commitments"][0] | {"price": dice.choice((0.5, 0.7))}]
            case 5:
                document["commitments"] = []
            case _:
                document["instance_types"][0]["price"] = dice.choice((1.5, 4, 6))
        self.site.save()

    def import_again(self):
        """Somebody may have stopped a replica by hand. The import sees all that runs, as it is."""
        document = self.site.document
        self.replicas -= Counter(self.dice.sample(sorted(+self.replicas), self.dice.randint(0, 1)))
        declared = {each["name"]: each for each in document["workloads"]}
        for name, _ in +self.replicas:
            declared.setdefault(name, {"name": name})
        for name, workload in declared.items():
            workload["running"] = [home for each, home in self.replicas.elements() if each == name]
        document["workloads"] = list(declared.values())
        document["machines"] = [{"name": name, "instance_type": kind} for name, kind in self.machines.items()]
        document["imports"] = stamped(fleetplan.Fleet(), self.site.path).model_dump(mode="json")["imports"]
        self.site.save()

    def check(self):
        fleet = fleetplan.load(self.site.path)
        assert Counter((each.name, home) for each in fleet.workloads for home in each.running) == +self.replicas
        assert {name: entry.instance_type for entry in fleet.machines for name in entry.names} == self.machines
        assert sum(deal.span[0] for deal in fleet.commitments) == self.reserved


@pytest.mark.parametrize("seed", range(8))
def test_nothing_is_lost(tmp_path, seed):
    world = World(tmp_path, seed)
    for _ in range(4):
        plan = world.site.plan()
        assert plan.succeeded
        world.carry_out(plan, world.dice.random())
        world.check()
        with open_journal(world.site.path, plan) as journal:
            assert journal.progress.refusal is None
        world.dice.choice((world.edit, world.edit, world.import_again))()
        world.check()
        world.carry_out(plan, world.dice.choice((0, 1)))
        world.check()
    assert world.reserved
