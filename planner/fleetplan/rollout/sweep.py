"""Fill wave after wave with every action that is safe, looking again only at what the last wave may have freed."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from heapq import heappop, heappush

from fleetplan.problem.primitives import Resource
from fleetplan.problem.tallies import LimitRow
from fleetplan.rollout.obstacles import in_the_way, is_pressed
from fleetplan.rollout.snapshot import RolloutReplica
from fleetplan.rollout.state import RolloutState, Wave

# A wave counts as a stall if the unfinished workloads outnumber its actions this many times, but only every few waves.
_TRICKLE, _REST = 16, 4
# Pieces in order, each once. The last is taken first.
Pile = dict[RolloutReplica, None]


class Sweep:
    """With `hold_back`, replicas that replace none start last, so that their room can serve for detours."""

    def __init__(self, stage: RolloutState, *, hold_back: bool = False) -> None:
        self.stage, self.hold_back = stage, hold_back
        # By workload: starts to try, stops that may free something for others, and stops that can wait.
        self._ready: dict[int, Pile] = defaultdict(dict)
        self._urgent: dict[int, Pile] = defaultdict(dict)
        self._calm: dict[int, Pile] = defaultdict(dict)
        # Pieces that wait for a change on a machine (its number), or in a tally or a budget (its kind and number).
        self.parked: dict[Hashable, Pile] = defaultdict(dict)
        # Leavers that block a start by more than their size, and those that block one of their own workload.
        self._blocking: set[RolloutReplica] = set()
        self._self_blocking: set[RolloutReplica] = set()
        self._surveyed: set[Hashable] = set()
        self._due: list[tuple[int, int]] = []
        self._queued: set[int] = set()
        self._unbought = [machine for machine, on in enumerate(stage.target.on & ~stage.on) if on][::-1]
        self.wake_all()

    def wake_all(self) -> None:
        self.parked.clear()
        for workload, mine in list(self.stage.excess.items()):
            for piece, count in reversed(mine.items()):
                if count > 0:
                    self._urgent[workload][piece] = None
                elif not self._park_if_blocked(piece):
                    self._ready[workload][piece] = None
            self._wake(workload)

    def _wake(self, workload: int) -> None:
        if workload not in self._queued and (left := len(self.stage.excess[workload])):
            self._queued.add(workload)
            # The workloads with the most to do go first, as they decide the number of waves.
            heappush(self._due, (-left, workload))

    def hurry(self, piece: RolloutReplica) -> None:
        """Make a leaver the next of its workload to stop."""
        self._blocking.add(piece)
        self._urgent[piece.workload].pop(piece, None)
        self._urgent[piece.workload][piece] = None
        self._wake(piece.workload)

    def _park_if_blocked(self, piece: RolloutReplica) -> bool:
        obstacle = self.stage.occupancy.obstacle(piece)
        if obstacle is None and self.stage.on[piece.machine]:
            return False
        key: Hashable = piece.machine
        survey: Hashable = piece
        if isinstance(obstacle, LimitRow) and obstacle.rule.over != "machine":
            key, survey = (
                ("tally", obstacle.tally),
                (obstacle[1:], self.stage.occupancy.buckets[obstacle.tally][piece.machine]),
            )
            if obstacle.guard is not None:
                self.parked["tally", obstacle.guard][piece] = None
        self.parked[key][piece] = None
        if obstacle is not None and not isinstance(obstacle, Resource) and survey not in self._surveyed:
            self._surveyed.add(survey)
            for leaver in in_the_way(self.stage, piece, obstacle):
                self.hurry(leaver)
                if leaver.workload == piece.workload:
                    self._self_blocking.add(leaver)
        return True

    def _start_some(self, workload: int) -> None:
        stage, ready = self.stage, self._ready[workload]
        while ready and stage.pace.may_start(workload) and not stage.full and not self._is_held(workload):
            piece, _ = ready.popitem()
            if stage.owed(piece) >= 0:
                continue
            if stage.try_start(piece):
                if stage.owed(piece) < 0:
                    ready[piece] = None
            elif not self._park_if_blocked(piece):
                for key in (
                    piece.machine,
                    *(("tally", need.partners) for need in stage.occupancy.rows[workload].affinities),
                ):
                    self.parked[key][piece] = None

    def _is_held(self, workload: int) -> bool:
        if not self.hold_back:
            return False
        leaving = sum(count for count in self.stage.excess[workload].values() if count > 0)
        return self.stage.pace.spare(workload) + self.stage.pace.started[workload] >= leaving

    def next_stop(self, workload: int) -> tuple[RolloutReplica | None, bool]:
        """Return the leaver to stop next, and whether another replica waits for that."""
        urgent, calm = self._urgent[workload], self._calm[workload]
        while urgent:
            piece, _ = urgent.popitem()
            if self.stage.owed(piece) > 0:
                if piece in self._blocking or is_pressed(self.stage, piece):
                    urgent[piece] = None
                    return piece, True
                calm[piece] = None
        while calm:
            piece, _ = calm.popitem()
            if self.stage.owed(piece) > 0:
                calm[piece] = None
                return piece, False
        return None, False

    def _replaceable(self, workload: int) -> int:
        """Count the replicas that could be back within a wave, as far as `max_unavailable` has a use for them."""
        stage, most = self.stage, self.stage.problem.workloads[workload].max_unavailable
        found = stage.pace.started[workload]
        for piece in reversed(self._ready[workload]):
            if found >= most:
                break
            found += 0 if stage.occupancy.obstacle(piece) else max(0, -stage.owed(piece))
        return found

    def _stop_some(self, workload: int) -> None:
        stage, pace = self.stage, self.stage.pace
        replaceable = None
        while not stage.full and not (barred := pace.stop_barred_by(workload)):
            piece, awaited = self.next_stop(workload)
            if piece is None:
                return
            if pace.spare(workload) <= 0:
                replaceable = self._replaceable(workload) if replaceable is None else replaceable
                # An appliance or a shared budget is not spent on a long wait while anything else can be done.
                careful = workload in pace.budgets_of or stage.problem.workloads[workload].spec.archetype == "appliance"
                worth_it = awaited and (not careful or piece in self._self_blocking)
                if -pace.spare(workload) >= replaceable and not worth_it:
                    return
            if not stage.try_stop(piece):
                self._urgent[workload].pop(piece, None)
                self._calm[workload].pop(piece, None)
                for need in stage.needed_by.get(workload, ()):
                    self.parked["tally", need.own][piece] = self.parked["tally", need.partners][piece] = None
        if not stage.full and barred == "disruption_budgets" and (piece := self.next_stop(workload)[0]):
            self.parked["budget", pace.spent_budget(workload)][piece] = None

    def _fill(self) -> None:
        stage = self.stage
        while self._unbought and not stage.full:
            stage.wave.buys.append(self._unbought.pop())
        while self._due and not stage.full:
            _, workload = heappop(self._due)
            self._queued.remove(workload)
            self._start_some(workload)
            self._stop_some(workload)
            if stage.full:
                self._wake(workload)

    def _follow(self, wave: Wave) -> None:
        stage = self.stage
        keys: list[Hashable] = [*wave.buys, *(piece.machine for piece in wave.stops)]
        for workload in dict.fromkeys(piece.workload for piece in (*wave.starts, *wave.stops)):
            self._wake(workload)
            keys += [("tally", tally) for tally, _ in stage.problem.tallies.counting[workload]]
            keys += [("budget", number) for number in stage.pace.budgets_of.get(workload, ())]
        for piece in wave.starts:
            if stage.owed(piece) > 0:
                self._calm[piece.workload][piece] = None
        for key in keys:
            for piece in self.parked.pop(key, ()):
                if owed := stage.owed(piece):
                    (self._ready if owed < 0 else self._urgent)[piece.workload][piece] = None
                    self._wake(piece.workload)

    def run(self, relieve: Callable[[], bool], go_on: Callable[[], bool]) -> bool:
        """Make waves until nothing is left to do, and return whether that was reached. `relieve` acts at a stall."""
        stage, rested = self.stage, 0
        while (stage.to_start or stage.to_stop or self._unbought) and go_on():
            self._fill()
            if not stage.wave:
                self.wake_all()
                self._fill()
            elif len(stage.wave) * _TRICKLE < stage.unfinished and not stage.full and len(stage.waves) >= rested:
                rested = len(stage.waves) + _REST
                relieve()
            if not stage.wave and not relieve():
                if not self.hold_back:
                    return False
                self.hold_back = False
                continue
            self._follow(stage.close())
        stage.out_of_time = bool(stage.to_start or stage.to_stop or self._unbought)
        return not stage.out_of_time
