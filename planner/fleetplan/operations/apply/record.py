"""The state that follows from carrying out some of a plan's waves."""

from collections import defaultdict
from collections.abc import Sequence

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.machines import declared_names, reservation_key
from fleetplan.operations.apply.replicas import RunningReplicas
from fleetplan_models.fleet import Fleet
from fleetplan_models.machine import InstanceType
from fleetplan_models.plan import Plan, Purchase
from fleetplan_models.rollout import Action
from fleetplan_models.state import Deployed, State
from fleetplan_models.workload import Range


def _named_machines(declared: Fleet) -> set[str]:
    """Return every machine name that the files use, in a declaration or in a selector."""
    names = declared_names(declared)
    for workload in declared.workloads:
        for selector in (workload.required, *workload.prefer):
            names.update(selector.nodes)
    return names


class _Machines:
    """The machines that were bought and released, as a plan's actions change them."""

    def __init__(self, declared: Fleet, before: State, plan: Plan) -> None:
        self._declared = declared
        self._orders = {order.name: order for order in plan.buy}
        self._types = {kind.name: kind for kind in (*before.instance_types, *declared.instance_types)}
        self._released = dict.fromkeys(before.released)
        # A bought machine that the files have come to declare is theirs from then on.
        adopted = declared_names(declared) - self._released.keys()
        self._bought = {order.name: order for order in before.bought if order.name not in adopted}

    def buy(self, action: Action) -> None:
        self._bought[action.machine] = self._orders[action.machine]

    def release(self, action: Action) -> None:
        self._bought.pop(action.machine, None)
        self._released[action.machine] = None

    def bought(self) -> tuple[Purchase, ...]:
        return tuple(self._bought.values())

    def types_bought(self) -> tuple[InstanceType, ...]:
        names = dict.fromkeys(order.instance_type for order in self._bought.values())
        return tuple(self._types[name] for name in names)

    def released(self) -> tuple[str, ...]:
        """Return the released machines that the files still name. The others need no record."""
        named = _named_machines(self._declared)
        return tuple(name for name in self._released if name in named)


def _chosen_counts(fleet: Fleet, plan: Plan) -> dict[str, tuple[int, ...]]:
    """Return the count of each reservation that gives a range. Where the plan names none, it is the least."""
    reservations = resolve_fleet(fleet).reservations
    counts = plan.commit or [reservation.span[0] for reservation in reservations]
    chosen: dict[str, tuple[int, ...]] = defaultdict(tuple)
    for reservation, count in zip(reservations, counts, strict=True):
        if isinstance(reservation.count, Range):
            chosen[reservation_key(reservation)] += (count,)
    return dict(chosen)


def record(declared: Fleet, fleet: Fleet, before: State, plan: Plan, waves: Sequence[Sequence[Action]]) -> State:
    """Return the state after some waves.

    Args:
        declared: The fleet as its files have it.
        fleet: That fleet with the state `before`.
        before: The state so far.
        plan: The plan that the waves belong to.
        waves: The next of its waves.
    """
    replicas = RunningReplicas(fleet, plan)
    machines = _Machines(declared, before, plan)
    carry_out = {"start": replicas.start, "stop": replicas.stop, "buy": machines.buy, "release": machines.release}
    for wave in waves:
        # Stops go first, so that none is taken for the stop of a replica that its own wave starts.
        for action in sorted(wave, key=lambda action: action.action != "stop"):
            carry_out[action.action](action)
    # A workload that is gone stays listed, so that its old `running` is not believed if it comes back.
    once_seen = dict.fromkeys(before.workloads, Deployed())
    return State(
        serial=before.serial + 1,
        workloads=once_seen | replicas.deployed(),
        bought=machines.bought(),
        instance_types=machines.types_bought(),
        released=machines.released(),
        commit=_chosen_counts(fleet, plan),
    )
