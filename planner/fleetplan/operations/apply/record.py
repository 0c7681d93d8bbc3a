"""The state that follows from carrying out a plan's actions."""

from collections import Counter
from collections.abc import Iterable

from fleetplan.fleet.state.commitments import commitments_with, made_by
from fleetplan.fleet.state.locate import FOLDER
from fleetplan.fleet.state.machines import declared_names
from fleetplan.fleet.state.observed import observation_of
from fleetplan.operations.apply.replicas import RunningReplicas
from fleetplan.operations.load import Sources
from fleetplan_models.errors import InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_NAME_LENGTH
from fleetplan_models.plan import Plan, Purchase
from fleetplan_models.rollout import Action
from fleetplan_models.state import Bought, Deployed, Observation, State


def _named_machines(declared: Fleet) -> set[str]:
    """Return every machine name that the files use, in a declaration or in a selector."""
    names = declared_names(declared)
    for workload in declared.workloads:
        for selector in (workload.required, *workload.prefer):
            names.update(selector.nodes)
    return names


class _Machines:
    """The machines that were bought and released, as a plan's actions change them."""

    def __init__(self, declared: Fleet, before: State) -> None:
        self._declared = declared_names(declared)
        self._named = _named_machines(declared)
        self._pools = {pool.name: pool for pool in declared.pools}
        self._types = {kind.name: kind for kind in (*before.instance_types, *declared.instance_types)}
        self._released = dict.fromkeys(before.released)
        # A bought machine that the files have come to declare is theirs from then on.
        adopted = self._declared - self._released.keys()
        self._bought = {order.name: order for order in before.bought if order.name not in adopted}

    def buy(self, order: Purchase) -> None:
        name = order.name
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise InputError(f"a bought machine's name has 1 to {MAX_NAME_LENGTH:,} characters, not {len(name):,}")
        if name in self._bought or (name in self._declared and name not in self._released):
            raise InputError(f"a bought machine cannot be named {name!r}: the fleet has such a machine already")
        bought = Bought(**order.model_dump())
        if pool := self._pools.get(order.pool or ""):
            labels = pool.labels | (pool.spot_labels if order.market == "spot" else {})
            bought = bought.replace(labels=labels, taints=pool.taints)
        self._bought[name] = bought

    def release(self, name: str) -> None:
        self._bought.pop(name, None)
        self._released[name] = None

    def fields(self) -> dict[str, object]:
        """Return the state's fields on machines. A released one that the files do not name needs no record."""
        types = dict.fromkeys(order.instance_type for order in self._bought.values())
        return {
            "bought": tuple(self._bought.values()),
            "instance_types": tuple(self._types[name] for name in types if name in self._types),
            "declared": tuple(sorted(self._declared)) if self._bought else None,
            "released": tuple(name for name in self._released if name in self._named),
        }


class Recorder:
    """Follows a plan's actions in memory. Its first state has the plan's commitments, and all that was observed.

    Args:
        sources: The fleet and its state before those actions.
        rest: What is left of the plan.
        unhealed: By workload, the coming starts that only replace an unready replica.
        owner: What the state is to call its fleet.
    """

    def __init__(self, sources: Sources, rest: Plan, unhealed: Counter[str], owner: str | None = None) -> None:
        declared = sources.declared
        before = sources.state or State(serial=0, workloads={})
        self.replicas = RunningReplicas(sources.fleet, rest)
        self.unhealed = unhealed
        self._rest = rest
        self._down = {name for entry in sources.fleet.machines if entry.down for name in entry.names}
        self._machines = _Machines(declared, before)
        self._observed = {name: deployed.observed or Observation() for name, deployed in before.workloads.items()}
        for workload in declared.workloads:
            self._observed[workload.name] = observation_of(declared, workload, in_folder=owner == FOLDER)
        # A workload that is gone stays listed, so that its old `running` is not believed if it comes back.
        self._workloads = {name: Deployed(observed=each.observed) for name, each in before.workloads.items()}
        self._changed = dict.fromkeys(self.replicas.workloads)
        self._state = before.model_copy(
            update={
                "fleet": owner,
                "commitments": made_by(rest, commitments_with(declared.commitments, before)),
                "commit": {},
                "imports": tuple(stamp.supersedes for stamp in declared.imports),
            }
        )

    def expect(self, actions: Iterable[Action]) -> None:
        """Count the starts of a round that only replace an unready replica. Moving one does not heal it."""
        stops = Counter((str(action.workload), action.machine) for action in actions if action.action == "stop")
        for name in {workload for workload, _ in stops}:
            replicas = self.replicas.of(name)
            unready = Counter(
                (name, each.machine) for each in replicas if each.unready and each.machine not in self._down
            )
            shrinkage = max(0, len(replicas) - len(self._rest.placement.get(name, ())))
            if (moved := (unready & stops).total()) > shrinkage:
                self.unhealed[name] += moved - shrinkage

    def buy(self, order: Purchase) -> None:
        """Add a machine, or raise InputError if it cannot have that name."""
        self._machines.buy(order)

    def act(self, action: Action, *, seen_ready: bool = False) -> None:
        """Follow a start, a stop or a release. Other actions change no replica, and `buy` adds a machine.

        Args:
            action: The action, with its machine's real name.
            seen_ready: For a start, whether the replica is known to serve.
        """
        if action.action == "release":
            self._machines.release(action.machine)
        if action.workload is None:
            return
        self._changed[action.workload] = None
        if action.action == "stop":
            self.replicas.stop(action)
            return
        is_unhealed = self.unhealed[action.workload] > 0
        if is_unhealed:
            self.unhealed[action.workload] -= 1
        self.replicas.start(action, unready=is_unhealed and not seen_ready)

    def state(self) -> State:
        """Return the state after the actions so far. Its `serial`, `last` and `notes` are as they were before."""
        for name in self._changed:
            self._workloads[name] = self.replicas.deployed(name).model_copy(update={"observed": self._observed[name]})
        self._changed = {}
        return self._state.model_copy(update={"workloads": dict(self._workloads), **self._machines.fields()})
