"""Crowded tiny fleets, and an exhaustive search for a safe order in which the verifier alone judges each step."""

import random
from collections import Counter, deque
from itertools import combinations

from fleetplan.verifier import measure_goals
from fleetplan.verifier.end_state import read_end_state
from fleetplan.verifier.index import index_fleet
from fleetplan.verifier.waves import check_waves
from fleetplan_models.fleet import Fleet
from fleetplan_models.rollout import Action
from support.brute_force import valid_end_states


def crowded_fleet(seed):
    """Return two or three full machines whose replicas want to trade places."""
    dice = random.Random(seed)
    names = "abc"[: dice.choice((2, 3, 3))]
    machines = [
        {"name": name, "zone": dice.choice("12"), "allocatable": {"cpu": dice.choice((2, 3, 3, 4))}} for name in names
    ]
    workloads, homes = [], dice.sample(names, len(names)) * 2
    for number, count in enumerate(dice.choice(((1, 1), (1, 1, 1), (1, 1, 1), (2, 1), (2, 1, 1)))):
        running = [homes.pop() for _ in range(count if dice.random() < 0.9 else 0)]
        elsewhere = [name for name in names if name not in running[:1]]
        workload = {
            "name": f"w{number}",
            "replicas": count,
            "running": running,
            "category": "all",
            "requests": {"cpu": dice.choice((1, 2, 2, 2, 3))},
            "max_per_machine": dice.choice((1, 1, 2)),
            "quorum": dice.random() < 0.15,
        }
        wish = {"nodes": dice.sample(elsewhere, dice.randint(1, len(elsewhere)))}
        workload |= {"required": wish} if dice.random() < 0.4 else {"prefer": [wish]}
        if dice.random() < 0.3:
            workload["rollout"] = {"max_surge": dice.choice((0, 1)), "max_unavailable": dice.choice((0, 1, 1))}
        if number and dice.random() < 0.3:
            peer = {"workload": "w0", "over": dice.choice(("machine", "machine", "zone"))}
            workload[dice.choice(("colocate_with", "separate_from"))] = [peer]
        if running and dice.random() < 0.15:
            workload["outdated"] = [{"machine": running[0], "requests": {"cpu": dice.choice((1, 2))}}]
        workloads.append(workload)
    policy = {"goals": ["preferences"]}
    if dice.random() < 0.1:
        policy["caps"] = [{"category": "all", "max": sum(each["replicas"] for each in workloads)}]
    budget = {"workloads": ["w0", "w1"], "max_unavailable": dice.choice((0, 1))}
    budgets = [budget] if dice.random() < 0.2 else []
    return Fleet.model_validate(
        {"machines": machines, "workloads": workloads, "policy": policy, "disruption_budgets": budgets}
    )


def _steps(fleet, live):
    starts = [Action(action="start", workload=w.name, machine=m.name) for w in fleet.workloads for m in fleet.machines]
    stops = [Action(action="stop", workload=w, machine=m, outdated=old or None) for w, m, old in +live]
    together = any(workload.colocate_with for workload in fleet.workloads)
    return [*((one,) for one in starts + stops), *(combinations(stops, 2) if together else ())]


def _running(fleet):
    """Count the live replicas by workload, machine and whether they are outdated."""
    live = Counter((w.name, m, False) for w in fleet.workloads for m in w.running)
    for workload in fleet.workloads:
        for old in workload.outdated:
            live[workload.name, old.machine, False] -= 1
            live[workload.name, old.machine, True] += 1
    return +live


def _after(live, step):
    after = live.copy()
    for action in step:
        after[action.workload, action.machine, bool(action.outdated)] += 1 if action.action == "start" else -1
    return +after


def can_be_reached(fleet, end):
    """Try every sequence of steps from what runs to an end state."""
    state = read_end_state(index_fleet(fleet), end)
    first = _running(fleet)
    goal = Counter((name, machine, False) for name, machines in end.placement.items() for machine in machines)
    # A closing release makes the verifier judge every start, however the waves go on.
    closing = (Action(action="release", machine=fleet.machines[0].name),)
    queue, seen = deque([(first, ())]), {frozenset(first.items())}
    while queue:
        live, waves = queue.popleft()
        if live == goal:
            return True
        for step in _steps(fleet, live):
            after = _after(live, step)
            if (key := frozenset(after.items())) not in seen:
                faults = check_waves(state, end.model_copy(update={"waves": (*waves, step, closing)}))
                if all(fault.rule == "waves" for fault in faults):
                    seen.add(key)
                    queue.append((after, (*waves, step)))
    return False


def best_reachable(fleet):
    """Return the status that a plan should have, and the goals of the best end state that can be reached."""

    def losses(end):
        values = measure_goals(fleet, end)
        return [-values[goal] if goal == "replicas" else values[goal] for goal in fleet.policy.ranked_goals]

    ends = sorted(valid_end_states(fleet), key=losses)
    reached = next((end for end in ends if can_be_reached(fleet, end)), None)
    if reached is None:
        return "blocked" if ends else "infeasible", {}
    values = measure_goals(fleet, reached)
    status = "optimal" if losses(reached) == losses(ends[0]) else "feasible"
    return status, {goal: values[goal] for goal in fleet.policy.ranked_goals}


def unhealthy_crowded_fleet(seed):
    """Return a crowded fleet with an unready replica or a machine that is down, and perhaps a floor on what is up."""
    dice, fleet = random.Random(seed), crowded_fleet(seed)
    workload = dice.choice(fleet.workloads)
    if dice.random() < 0.3:
        fleet = fleet.change_machines(name=dice.choice(fleet.machines).name, set={"down": True})
    else:
        fleet = fleet.change_workloads(name=workload.name, set={"unready": workload.running[-1:]})
    floor = [{"workloads": ["w0", "w1"], "min_available": dice.randint(1, 2)}]
    return fleet.replace(disruption_budgets=floor) if dice.random() < 0.5 else fleet
