"""Play timed failures on a plan's end state."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from fleetplan.operations.whatif.standing import standing
from fleetplan.problem.layout import Replica
from fleetplan.solve.survive.outage import Outage
from fleetplan.solve.survive.replacer import KeepGoing
from fleetplan_models.drill import Event, Timeline
from fleetplan_models.edits.base import Facts
from fleetplan_models.edits.offers import Offer
from fleetplan_models.edits.stock import MachineMatch, declared_facts, offer_facts
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan
from fleetplan_models.scenario import Crash, Failure

Action = Literal["return", "lose", "crash"]
_ORDER: tuple[Action, ...] = ("return", "lose", "crash")


class _Step(NamedTuple):
    """One thing that one of the failures does, at a time in seconds."""

    at: int
    # A position in _ORDER, which is how steps of one moment follow one another.
    kind: int
    failure: int


def _steps(failures: Sequence[Failure]) -> Iterator[_Step]:
    for position, failure in enumerate(failures):
        for at in (failure.at + repeat * (failure.every or 0) for repeat in range(failure.times)):
            yield _Step(at, _ORDER.index("crash" if failure.lose is None else "lose"), position)
            if failure.back_after is not None:
                yield _Step(at + failure.back_after, _ORDER.index("return"), position)


def _facts_of_purchases(fleet: Fleet, plan: Plan) -> Iterator[Facts]:
    on_offer = offer_facts(fleet) if plan.buy else {}
    for order in plan.buy:
        yield {**on_offer[Offer(order.instance_type, order.zone, order.market, order.pool)], "name": (order.name,)}


class _Player:
    """Takes machines and replicas off a plan's end state, brings machines back, and lets an `Outage` respond."""

    def __init__(self, fleet: Fleet, plan: Plan, failures: Sequence[Failure], keep_going: KeepGoing) -> None:
        self._ledger, self._names, health = standing(fleet, plan)
        self._outage = Outage(self._ledger, self._names, health, keep_going)
        self._spec = self._ledger.problem.fleet.spec
        self._failures = failures
        self._facts = [*declared_facts(self._spec).values(), *_facts_of_purchases(self._spec, plan)]
        self._machines = [self._choose(failure.lose) if failure.lose else [] for failure in failures]
        # How many failures hold each machine down, and the daemons that come back with it.
        self._down: Counter[int] = Counter()
        self._daemons: dict[int, list[Replica]] = defaultdict(list)

    def _choose(self, match: MachineMatch) -> list[int]:
        return [machine for machine in match.matching(self._facts) if self._ledger.on[machine]][: match.first]

    def _lose(self, machines: Sequence[int]) -> list[Replica]:
        self._down.update(machines)
        lost = [replica for machine in machines for replica in self._ledger.switch_off(machine)]
        for workload, machine, devices in lost:
            if self._ledger.problem.is_daemon[workload]:
                self._daemons[machine].append((workload, machine, devices))
        return lost

    def _bring_back(self, machines: Sequence[int]) -> list[int]:
        self._down.subtract(machines)
        back = [machine for machine in dict.fromkeys(machines) if not self._down[machine]]
        for machine in back:
            self._ledger.set_on(machine, True)
            for daemon, _, devices in self._daemons.pop(machine, ()):
                if daemon not in self._outage.ended:
                    self._ledger.add(daemon, machine, devices)
        return back

    def _replicas_that_crash(self, workload: int, count: int | None) -> list[Replica]:
        """A replica that has failed before fails again, as in a crash loop."""
        ledger = self._ledger
        machines = sorted(ledger.machines_of[workload])
        machines.sort(key=lambda machine: not self._outage.restarted_on(workload, machine))
        replicas = []
        for machine in machines:
            replicas += ledger.replicas_of(workload, machine)
        return replicas[:count]

    def _crash(self, crash: Crash) -> list[Replica]:
        lost = []
        for workload in crash.pick(self._spec):
            if not self._ledger.problem.is_daemon[workload]:
                lost += self._replicas_that_crash(workload, crash.replicas)
        for replica in lost:
            self._ledger.remove(*replica)
        return lost

    def play(self, at: int, action: Action, positions: Sequence[int]) -> Event:
        struck = [machine for position in positions for machine in self._machines[position]]
        lost: list[Replica] = []
        if action == "return":
            struck = self._bring_back(struck)
        elif action == "lose":
            lost = self._lose(struck)
        else:
            crashes = filter(None, (self._failures[position].crash for position in positions))
            lost = [replica for crash in crashes for replica in self._crash(crash)]
            struck = [machine for _, machine, _ in lost]
        machines = tuple(self._names[machine] for machine in sorted(set(struck)))
        aftermath = self._outage.absorb(lost, struck if action == "lose" else (), at)
        return Event.model_validate(dict(aftermath, machines=machines, at=at, action=action))


def play_failures(
    fleet: Fleet, plan: Plan, failures: Sequence[Failure], keep_going: KeepGoing = lambda: True
) -> Timeline | None:
    """Return what each failure does, or None if time ran out. Failures of one kind and moment strike together.

    Args:
        fleet: The fleet that the plan is for.
        plan: Its end state is what the failures strike.
        failures: What is lost or crashes, and when.
        keep_going: Turns false when time is up.
    """
    player = _Player(fleet, plan, failures, keep_going)
    events = []
    for (at, kind), steps in groupby(sorted(_steps(failures)), key=lambda step: (step.at, step.kind)):
        events.append(player.play(at, _ORDER[kind], [step.failure for step in steps]))
        if not keep_going():
            return None
    return Timeline(survived=all(event.survived for event in events), events=tuple(events))
