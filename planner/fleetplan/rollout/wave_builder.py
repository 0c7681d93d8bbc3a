"""Fill wave after wave with every action that is safe, looking again only at what the last wave may have freed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from enum import Enum, auto
from heapq import heappop, heappush
from operator import attrgetter

import numpy as np

from fleetplan.problem.primitives import Resource, TopologySpread
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.obstacles import in_the_way, is_pressed
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan.rollout.state import RolloutState, Wave
from fleetplan.rollout.zones import Zones

# A wave counts as a stall if the unfinished workloads outnumber its actions this many times, but only every few waves.
_TRICKLE = 16
_WAVES_BETWEEN_TRICKLES = 4
# Replicas in order, each once. The last is taken first.
Pile = dict[RolloutReplica, None]


class Event(Enum):
    """What a parked action waits for, besides a change on its machine. It is paired with that thing's number."""

    TALLY = auto()
    BUDGET = auto()
    SKEW = auto()


class WaveBuilder:
    """Greedy list scheduling: the workloads with most left to do act first, and a blocked action waits for an event.

    Args:
        state: The rollout, to which the waves are added.
        hold_back: Whether replicas that replace none start last, so that their room can serve for detours.
    """

    def __init__(self, state: RolloutState, *, hold_back: bool = False) -> None:
        self.state, self.hold_back = state, hold_back
        # By workload: starts to try, stops that may free something for others, and stops that can wait.
        self._ready: dict[int, Pile] = defaultdict(dict)
        self._urgent: dict[int, Pile] = defaultdict(dict)
        self._calm: dict[int, Pile] = defaultdict(dict)
        # Replicas that wait for a change on a machine (its number), or in a tally or a budget (its kind and number).
        self.parked: dict[Hashable, Pile] = defaultdict(dict)
        # Leavers that block a start by more than their size, and those that block one of their own workload.
        self._blocking: set[RolloutReplica] = set()
        self._self_blocking: set[RolloutReplica] = set()
        # By workload: the leavers that are not up, and so stop at once.
        self._unwell: dict[int, Pile] = defaultdict(dict)
        self._zones = Zones(state)
        self._surveyed: set[Hashable] = set()
        self._due: list[tuple[int, int]] = []
        self._queued: set[int] = set()
        # The workloads that wait for a release in the open wave.
        self._fenced: list[int] = []
        self._unbought: list[int] = np.flatnonzero(state.target.on & ~state.on)[::-1].tolist()
        self.wake_all()

    def wake_all(self) -> None:
        """Look again at everything that is left to do, whatever it waits for."""
        self.parked.clear()
        for workload, excess in list(self.state.excess.items()):
            for replica, count in reversed(excess.items()):
                if count > 0:
                    self._ready_to_stop(replica)
                elif not self._park_if_blocked(replica):
                    self._ready[workload][replica] = None
            self._wake(workload)

    def _ready_to_stop(self, leaver: RolloutReplica) -> None:
        self._urgent[leaver.workload][leaver] = None
        if not self.state.availability.health.is_up(leaver):
            self._unwell[leaver.workload][leaver] = None

    def _wake(self, workload: int) -> None:
        if workload not in self._queued and (left := len(self.state.excess[workload])):
            self._queued.add(workload)
            # The workloads with the most to do go first, as they decide the number of waves.
            heappush(self._due, (-left, workload))

    def hurry(self, replica: RolloutReplica) -> None:
        """Make a leaver the next of its workload to stop."""
        self._blocking.add(replica)
        self._urgent[replica.workload].pop(replica, None)
        self._urgent[replica.workload][replica] = None
        self._wake(replica.workload)

    def _park_if_blocked(self, replica: RolloutReplica) -> bool:
        """Set a start aside until what blocks it changes. Return whether it is blocked."""
        occupancy = self.state.occupancy
        obstacle = occupancy.obstacle(replica)
        if obstacle is None and self.state.on[replica.machine]:
            return False
        if isinstance(obstacle, LimitRow) and obstacle.rule.over != "machine":
            if obstacle.guard is not None:
                self.parked[Event.TALLY, obstacle.guard][replica] = None
            self.parked[Event.TALLY, obstacle.tally][replica] = None
            bucket = occupancy.buckets[obstacle.tally][replica.machine]
            self._hurry_blockers(replica, obstacle, once_for=("domain", obstacle.tally, obstacle.guard, bucket))
            return True
        if isinstance(obstacle, TopologySpread):
            self._park_for_skews(replica)
            domain = occupancy.skews.counter_of(obstacle).domains.of[replica.machine]
            self._hurry_blockers(replica, obstacle, once_for=(obstacle.source, domain))
            return True
        self.parked[replica.machine][replica] = None
        if obstacle is not None and not isinstance(obstacle, Resource):
            self._hurry_blockers(replica, obstacle, once_for=replica)
        return True

    def _hurry_blockers(self, start: RolloutReplica, obstacle: Obstacle, once_for: Hashable) -> None:
        if once_for in self._surveyed:
            return
        self._surveyed.add(once_for)
        for leaver in in_the_way(self.state, start, obstacle):
            self.hurry(leaver)
            if leaver.workload == start.workload:
                self._self_blocking.add(leaver)

    def _park_for_skews(self, replica: RolloutReplica) -> None:
        for counter in self.state.occupancy.skews.counting.get(replica.workload, ()):
            self.parked[Event.SKEW, counter][replica] = None

    def _park_for_partners(self, replica: RolloutReplica) -> None:
        self._park_for_skews(replica)
        self.parked[replica.machine][replica] = None
        for affinity in self.state.occupancy.rows[replica.workload].affinities:
            self.parked[Event.TALLY, affinity.partners][replica] = None

    def _park_for_dependants(self, leaver: RolloutReplica) -> None:
        self._urgent[leaver.workload].pop(leaver, None)
        self._calm[leaver.workload].pop(leaver, None)
        self._park_for_skews(leaver)
        for affinity in self.state.needed_by.get(leaver.workload, ()):
            self.parked[Event.TALLY, affinity.own][leaver] = None
            self.parked[Event.TALLY, affinity.partners][leaver] = None

    def _park_for_budget(self, workload: int) -> None:
        leaver, _ = self.next_stop(workload)
        if leaver is not None:
            self.parked[Event.BUDGET, self.state.availability.spent_budget(workload)][leaver] = None

    def _start_some(self, workload: int) -> None:
        state, ready = self.state, self._ready[workload]
        while ready and state.availability.may_start(workload) and not state.full and not self._is_held(workload):
            replica = self._next_start(workload)
            del ready[replica]
            if state.owed(replica) >= 0:
                continue
            if state.try_start(replica):
                if state.owed(replica) < 0:
                    ready[replica] = None
            elif not self._park_if_blocked(replica):
                self._park_for_partners(replica)

    def _next_start(self, workload: int) -> RolloutReplica:
        ready = self._ready[workload]
        leaver, awaited = self.next_stop(workload) if len(ready) > 1 else (None, False)
        return self._zones.best_start(ready, leaver) if leaver and awaited else next(reversed(ready))

    def _is_held(self, workload: int) -> bool:
        """Tell whether a workload's next start would replace no leaver, and is held back for that."""
        if not self.hold_back:
            return False
        state = self.state
        leaving = sum(map(state.owed, state.to_leave(workload)))
        replacements = state.availability.spare(workload) + state.availability.started[workload]
        return replacements >= leaving

    def next_stop(self, workload: int) -> tuple[RolloutReplica | None, bool]:
        """Return the leaver to stop next, and whether another replica waits for that."""
        urgent, calm = self._urgent[workload], self._calm[workload]
        while urgent:
            replica, _ = urgent.popitem()
            if self.state.owed(replica) > 0:
                if replica in self._blocking or is_pressed(self.state, replica):
                    urgent[replica] = None
                    return replica, True
                calm[replica] = None
        while calm:
            replica = self._zones.best_stop(workload, calm)
            if self.state.owed(replica) > 0:
                return replica, False
            del calm[replica]
        return None, False

    def _replaceable(self, workload: int) -> int:
        """Count the replicas that could be back within a wave, as far as `max_unavailable` has a use for them."""
        state, most = self.state, self.state.problem.workloads[workload].max_unavailable
        found = state.availability.started[workload]
        for replica in reversed(self._ready[workload]):
            if found >= most:
                break
            if not state.occupancy.obstacle(replica):
                found += max(0, -state.owed(replica))
        return found

    def _starts_first(self, leaver: RolloutReplica) -> bool:
        """Tell whether a move goes down only where it must, and never just to save waves.

        So it is for a workload's last replica, under a budget, and where an orchestrator's pace is for updates only.
        """
        availability, workload = self.state.availability, self.state.problem.workloads[leaver.workload]
        if not workload.max_surge:
            return False
        is_guarded = leaver.workload in availability.budgets_of or workload.spec.kind is not None
        return availability.up(leaver.workload) == 1 or (is_guarded and leaver.old == CURRENT)

    def _is_worth_downtime(self, leaver: RolloutReplica) -> bool:
        """An appliance or a shared budget is not spent on a long wait while anything else can be done."""
        workload, availability = leaver.workload, self.state.availability
        if self._starts_first(leaver):
            return leaver in self._self_blocking and not availability.started[workload]
        is_appliance = self.state.problem.workloads[workload].spec.archetype == "appliance"
        if is_appliance or workload in availability.budgets_of:
            return leaver in self._self_blocking
        return True

    def _stop_unwell(self, workload: int) -> None:
        state, unwell = self.state, self._unwell.get(workload)
        while unwell and not state.full:
            leaver, _ = unwell.popitem()
            if state.owed(leaver) <= 0 or state.availability.health.is_up(leaver):
                continue
            if state.try_stop(leaver):
                unwell[leaver] = None
            else:
                self._park_for_dependants(leaver)

    def _stop_some(self, workload: int) -> None:
        state, availability = self.state, self.state.availability
        replaceable = None
        while not state.full and not (barred_by := availability.stop_barred_by(workload)):
            leaver, awaited = self.next_stop(workload)
            if leaver is None:
                return
            down = -availability.spare(workload)
            if down >= 0:
                replaceable = self._replaceable(workload) if replaceable is None else replaceable
                allowed = state.problem.workloads[workload].max_unavailable
                saves_a_wave = down < min(replaceable, allowed) and not self._starts_first(leaver)
                if not saves_a_wave and not (awaited and self._is_worth_downtime(leaver)):
                    return
            if not state.try_stop(leaver):
                self._park_for_dependants(leaver)
        if not state.full and barred_by == "disruption_budgets":
            self._park_for_budget(workload)

    def _fill(self) -> None:
        """Add every safe action to the open wave."""
        state = self.state
        while self._unbought and not state.full:
            state.wave.buys.append(self._unbought.pop())
        if not state.wave.stops:
            self._fenced += state.fence()
        while self._due and not state.full:
            _, workload = heappop(self._due)
            self._queued.remove(workload)
            self._stop_unwell(workload)
            self._start_some(workload)
            self._stop_some(workload)
            if state.full:
                self._wake(workload)

    def _unpark(self, event: Hashable) -> None:
        for replica in self.parked.pop(event, ()):
            owed = self.state.owed(replica)
            if owed < 0:
                self._ready[replica.workload][replica] = None
            elif owed:
                self._ready_to_stop(replica)
            if owed:
                self._wake(replica.workload)

    def _events_of(self, workload: int) -> Iterator[Hashable]:
        """Yield what a start or a stop of a workload changes, besides its machine and tallies."""
        for counter in self.state.occupancy.skews.counting.get(workload, ()):
            yield Event.SKEW, counter
        for number in self.state.availability.budgets_of.get(workload, ()):
            yield Event.BUDGET, number

    def _follow(self, wave: Wave) -> None:
        """Wake whatever waited for something that a finished wave has changed."""
        events: list[Hashable] = [*wave.buys, *map(attrgetter("machine"), wave.stops)]
        for workload in wave.workloads:
            self._wake(workload)
            events += self._events_of(workload)
        versions = self.state.occupancy.versions
        for version in dict.fromkeys(map(versions.of, (*wave.starts, *wave.stops))):
            events += [(Event.TALLY, tally) for tally, _ in versions.tallies.counting[version]]
        for workload in self._fenced:
            self._wake(workload)
        self._fenced.clear()
        for replica in wave.starts:
            if self.state.owed(replica) > 0:
                self._calm[replica.workload][replica] = None
        for event in events:
            self._unpark(event)

    @property
    def _is_done(self) -> bool:
        return not self.state.actions_left and not self._unbought

    def _is_trickle(self) -> bool:
        state = self.state
        return len(state.wave) * _TRICKLE < state.unfinished and not state.full

    def run(self, break_deadlock: Callable[[], bool], go_on: Callable[[], bool]) -> bool:
        """Make waves until nothing is left to do, and return whether that was reached.

        Args:
            break_deadlock: Called at a stall to add actions to the open wave. It returns whether it found any.
            go_on: Asked before each wave whether there is still time.
        """
        state = self.state
        next_trickle = 0
        while not self._is_done and go_on():
            self._fill()
            if not state.wave:
                self.wake_all()
                self._fill()
            elif len(state.waves) >= next_trickle and self._is_trickle():
                next_trickle = len(state.waves) + _WAVES_BETWEEN_TRICKLES
                break_deadlock()
            if state.wave or break_deadlock():
                self._follow(state.close())
            elif self.hold_back:
                self.hold_back = False
            else:
                return False
        state.out_of_time = not self._is_done
        return self._is_done
