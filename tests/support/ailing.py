"""Small fleets with every rule that binds a rollout: health, budgets, old versions, quotas, transients and skews."""

import random

from fleetplan.verifier import broken_rules
from fleetplan_models.fleet import Fleet
from support.shorthand import plan_of


def _traits(dice, names):
    separation = dice.choice([{"workload": dice.choice(names)}, {"selector": {"labels": {"team": "x"}}}])
    options = {
        "host_ports": [dice.choice(("tcp/80", "tcp/81", "tcp/10.0.0.1:80"))],
        "labels": {"team": dice.choice("xy")},
        "separate_from": [
            separation | {"over": dice.choice(("machine", "machine", "zone")), "allow": dice.randint(0, 1)}
        ],
        "category": dice.choice(("build", "serve")),
    }
    return {key: value for key, value in options.items() if dice.random() < 0.25}


def _size(dice):
    return {"cpu": dice.randint(1, 2), "slots": dice.randint(0, 1)}


def _workload(dice, name, names, machines):
    count = dice.randint(1, 3)
    running = dice.choices(machines, k=max(0, count + dice.choice((0, 0, 0, 1, -1))))
    old = [
        {"machine": each, "requests": _size(dice), **_traits(dice, names)} for each in running if dice.random() < 0.6
    ]
    options = [
        (0.4, {"unready": [each for each in running if dice.random() < 0.4]}),
        (0.3, {"outdated": old}),
        (0.5, {"rollout": {"max_surge": dice.randint(0, 2), "max_unavailable": dice.randint(0, 2)}}),
        (0.15, {"quorum": True}),
        (0.25, {"spread": [{"over": dice.choice(("zone", "machine")), "max_skew_at_start": dice.choice((1, 1, 2))}]}),
        (0.1, {"spread": [{"over": "zone", "max_skew_at_start": 1, "selector": {"labels": {"team": "x"}}}]}),
        (0.1, {"colocate_with": [{"selector": {"labels": {"team": "y"}}, "over": "zone"}]}),
        (0.3, {"replica_names": [f"{name}-{number}" for number in range(len(running))]}),
    ]
    workload = {"name": name, "replicas": count, "running": running, "requests": _size(dice), "max_per_machine": "any"}
    for chance, fields in options:
        workload |= fields if dice.random() < chance else {}
    return workload | _traits(dice, names)


def ailing_fleet(seed):
    """Return three to five machines, some of them down, with two or three workloads."""
    dice = random.Random(seed)
    machines = [
        {
            "name": name,
            "zone": dice.choice("12"),
            "price": dice.randint(1, 3),
            "allocatable": {"cpu": dice.choice((4, 6, 8)), "slots": dice.choice((3, 4))},
            "down": dice.random() < 0.12,
        }
        for name in "abcde"[: dice.randint(3, 5)]
    ]
    names = ["x", "y", "z"][: dice.randint(2, 3)]
    rules = {
        "transient": ["slots"],
        "quotas": [{"selector": {"labels": {"team": "x"}}, "requests": {"cpu": dice.randint(4, 8)}}],
        "caps": [{"category": "build", "max": dice.randint(3, 5)}],
    }
    limit = dice.choice(({"min_available": dice.randint(1, 4)}, {"max_unavailable": dice.randint(0, 2)}))
    return Fleet.model_validate(
        {
            "machines": machines,
            "workloads": [_workload(dice, name, names, [each["name"] for each in machines]) for name in names],
            "policy": {key: value for key, value in rules.items() if dice.random() < 0.3},
            "disruption_budgets": [{"workloads": names[: dice.randint(1, 2)], **limit}] if dice.random() < 0.4 else [],
        }
    )


def some_end_state(fleet, seed):
    """Return a valid end state near what runs, or None if a few tries find none."""
    dice = random.Random(seed)
    up = [machine.name for machine in fleet.machines if not machine.down]
    for _ in range(12 if up else 0):
        placement = {}
        for workload in fleet.workloads:
            staying = [home for home in workload.running if home in up and dice.random() < 0.5]
            placement[workload.name] = (staying + dice.choices(up, k=workload.replicas))[: workload.replicas]
        used = {home for homes in placement.values() for home in homes}
        end = plan_of(
            placement, release=[each.name for each in fleet.machines if each.name not in used and dice.random() < 0.8]
        )
        if not broken_rules(fleet, end):
            return end
    return None
