"""The state that follows from carrying out some of a plan's waves."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.machines import declared_names, reservation_key
from fleetplan.fleet.state.overlay import is_current, size_of
from fleetplan.problem.devices import to_devices
from fleetplan.problem.naming import layout_of
from fleetplan.problem.problem import compile_fleet
from fleetplan.rollout.snapshot import CURRENT, standing
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.state import Batch, Deployed, State
from fleetplan_models.workload import Range, Workload

# How many replicas there are on each machine, with each set of devices, at each position in `outdated`.
Replicas = Counter["_Replica"]


class _Replica(NamedTuple):
    machine: str
    devices: tuple[int, ...]
    old: int = CURRENT


def _running(fleet: Fleet, plan: Plan) -> dict[str, Replicas]:
    """Return what runs. Devices that the fleet does not give are read as the plan reads them."""
    problem = compile_fleet(fleet)
    # After a partial apply, some of the plan's purchases are declared machines.
    to_buy = tuple(order for order in plan.buy if order.name not in problem.fleet.machine_index)
    origin = standing(problem, layout_of(problem, plan.model_copy(update={"buy": to_buy})))
    found: dict[str, Replicas] = {workload.name: Counter() for workload in problem.workloads if not workload.daemon}
    for workload, machine, devices, old in origin.replicas(np.flatnonzero(~problem.is_daemon[origin.workload])):
        found[problem.workloads[workload].name][
            _Replica(problem.candidates[machine].name, to_devices(devices), old)
        ] += 1
    return found


def _stopped(action: Action, replicas: Replicas, plan: Plan) -> _Replica:
    """Return the replica that a stop ends: the one on its devices, or else one that the end state has no use for."""
    devices = tuple(sorted(action.devices or ()))
    if not action.outdated and replicas[exact := _Replica(action.machine, devices)]:
        return exact
    name = str(action.workload)
    held = (tuple(sorted(each)) for each in plan.gpu_devices.get(name, ()))
    final = Counter(map(_Replica, plan.placement.get(name, ()), held))
    here = (one for one in +replicas if one.machine == action.machine and (one.old != CURRENT) == bool(action.outdated))
    return min(here, key=lambda one: (one.devices != devices, final[one] - replicas[one]))


def _deployed(workload: Workload, replicas: Replicas) -> Deployed:
    size = size_of(workload)
    kinds: dict[str, tuple[Batch, list[_Replica]]] = {}
    for replica in sorted(replicas.elements(), key=lambda one: (one.old == CURRENT, one)):
        old = None if replica.old == CURRENT else workload.outdated[replica.old]
        requests = old.requests if old and "requests" in old.model_fields_set else size
        key = "" if old is None else repr((requests, old.revision))
        if key not in kinds:
            batch = Batch(machines=(), requests=requests, revision=old.revision if old else workload.revision)
            kinds[key] = batch.replace(outdated=True) if old and is_current(batch, workload) else batch, []
        kinds[key][1].append(replica)
    batches = []
    for batch, members in kinds.values():
        machines, devices, _ = zip(*members, strict=True)
        batches.append(batch.model_copy(update={"machines": machines, "devices": devices if any(devices) else None}))
    if not batches:
        return Deployed()
    return Deployed(
        replicas=tuple(batches), host_ports=workload.host_ports, category=workload.category, labels=workload.labels
    )


def _commit(fleet: Fleet, plan: Plan) -> dict[str, tuple[int, ...]]:
    chosen: dict[str, tuple[int, ...]] = defaultdict(tuple)
    deals = resolve_fleet(fleet).reservations
    for deal, count in zip(deals, plan.commit or [deal.span[0] for deal in deals], strict=True):
        if isinstance(deal.count, Range):
            chosen[reservation_key(deal)] += (count,)
    return dict(chosen)


def record(declared: Fleet, fleet: Fleet, before: State, plan: Plan, waves: Sequence[Sequence[Action]]) -> State:
    """`declared` is the fleet as its files have it, and `fleet` is that with the state `before`."""
    replicas, orders = _running(fleet, plan), {order.name: order for order in plan.buy}
    in_files = declared_names(declared)
    released = dict.fromkeys(before.released)
    # A bought machine that the files have come to declare is theirs from then on.
    bought = {order.name: order for order in before.bought if order.name not in in_files or order.name in released}
    for wave in waves:
        for action in sorted(wave, key=lambda action: action.action != "stop"):
            if action.action == "buy":
                bought[action.machine] = orders[action.machine]
            elif action.action == "release":
                bought.pop(action.machine, None)
                released[action.machine] = None
            elif action.action == "start":
                replicas[str(action.workload)][_Replica(action.machine, tuple(sorted(action.devices or ())))] += 1
            else:
                mine = replicas[str(action.workload)]
                mine[_stopped(action, mine, plan)] -= 1
    named = in_files.union(
        *(each.nodes for workload in declared.workloads for each in (workload.required, *workload.prefer))
    )
    types = {kind.name: kind for kind in (*before.instance_types, *declared.instance_types)}
    workloads = {each.name: _deployed(each, replicas[each.name]) for each in fleet.workloads if each.name in replicas}
    return State(
        serial=before.serial + 1,
        # A workload that is gone stays listed, so that its old `running` is not believed if it comes back.
        workloads=dict.fromkeys(before.workloads, Deployed()) | workloads,
        bought=tuple(bought.values()),
        instance_types=tuple(types[name] for name in dict.fromkeys(order.instance_type for order in bought.values())),
        released=tuple(name for name in released if name in named),
        commit=_commit(fleet, plan),
    )
