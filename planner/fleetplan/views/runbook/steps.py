"""A runbook's checklists: the commitments, and each wave."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fleetplan.views.runbook.markup import code, foldable
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.rollout import Action
from fleetplan_models.text import with_devices
from fleetplan_models.words import counted


def _item(step: str, *, done: bool) -> str:
    return f"- [{'x' if done else ' '}] {step}"


def commitments(plan: Plan, *, done: bool) -> Iterator[str]:
    """Yield the section on the commitments that a plan makes, if it makes any."""
    if plan.new_commitments:
        yield "## Commitments"
        yield "These cannot be taken back. The first `fleetplan apply` or `execute` of this plan records them as made."
        yield "\n".join(_item(f"Commit: {code(each.message)}", done=done) for each in plan.new_commitments)


class Waves:
    """Words a plan's actions as an operator knows them.

    Args:
        fleet: The fleet, which knows what its workloads are called where they run.
        plan: The whole plan.
        real_names: The real names of the machines that are bought so far, by the plan's.
    """

    def __init__(self, fleet: Fleet, plan: Plan, real_names: Mapping[str, str]) -> None:
        self._plan = plan
        self._kinds = {workload.name: workload.kind for workload in fleet.workloads if workload.kind}
        self._orders = {real_names.get(order.name, order.name): order for order in plan.buy}
        self._real_names = real_names

    def _purchases(self, actions: Sequence[Action]) -> Iterator[str]:
        for action in actions:
            if action.action == "buy" and (order := self._orders.get(action.machine)):
                zone = f" in {code(order.zone)}" if order.zone else ""
                pool = f", for the pool {code(order.pool)}" if order.pool else ""
                yield f"Buy {code(action.machine)}: {code(order.instance_type)}{zone}, {order.market}{pool}"

    def _subject(self, action: Action) -> str:
        kind = self._kinds.get(str(action.workload))
        workload = f"{code(action.workload)} ({code(kind)})" if kind else code(action.workload)
        age = "the old " if action.outdated else ""
        return f"{age}{code(action.replica)} of {workload}" if action.replica else f"{age}{workload}"

    def _starts_and_stops(self, actions: Sequence[Action]) -> Iterator[str]:
        places = defaultdict(list)
        for action, times in Counter(actions).items():
            if action.workload:
                place = with_devices(code(action.machine), action.devices)
                step = f"{action.action.capitalize()} {self._subject(action)}"
                places[step].append(f"{place} x{times}" if times > 1 else place)
        for step, found in places.items():
            yield f"{step} on {', '.join(found)}"

    def _steps(self, actions: Sequence[Action]) -> Iterator[str]:
        yield from self._purchases(actions)
        yield from self._starts_and_stops(actions)
        for action in actions:
            if action.action == "release":
                yield f"Release {code(action.machine)}"
            elif action.action == "maintain":
                yield f"Take {code(action.machine)} down, maintain it, and bring it back with all that it runs"

    def _copies(self, number: int) -> Iterator[str]:
        for outage in self._plan.downtime:
            if outage.stops_in_wave == number and outage.copy_from and outage.copy_to:
                source, target = (code(self._real_names.get(each, each)) for each in (outage.copy_from, outage.copy_to))
                yield f"Once {code(outage.workload)} has stopped, copy its data from {source} to {target}"

    def section(self, number: int, done: Sequence[Action], left: Sequence[Action]) -> Iterator[str]:
        """Yield one wave's heading and checklist."""
        yield f"### Wave {number}"
        items = [
            *(_item(step, done=True) for step in self._steps(done)),
            *(_item(step, done=False) for step in self._steps(left)),
            # No state records a copy, so only the user can tick it.
            *(_item(step, done=False) for step in self._copies(number)),
        ]
        yield foldable(items, counted(len(done) + len(left), "action"))
