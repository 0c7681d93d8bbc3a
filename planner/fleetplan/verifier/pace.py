"""How many replicas may be down, extra or changing in one wave. Only a replica that is up counts as serving."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine
from fleetplan_models.rollout import Action

# One replica: its workload and its machine.
Replica = tuple[int, IndexedMachine]


class Health:
    """Follows which replicas are not up. A stop takes such a replica first, if its machine has one."""

    def __init__(self, end: EndState) -> None:
        self._end, index = end, end.index
        self._unready: Counter[Replica] = Counter()
        self.up = [sum(index.alive(at).values()) for at in range(len(index.workloads))]
        for at, workload in enumerate(index.workloads):
            for machine in map(index.machines.__getitem__, workload.spec.unready):
                if not machine.resolved.down:
                    self._unready[at, machine] += 1
                    self.up[at] -= 1
        self._unhealed: Counter[int] = Counter()
        # Those that started unready in this round. No stop is taken for one of them, so a second move heals none.
        self._restarted: Counter[Replica] = Counter()

    def expect(self, waves: Sequence[Sequence[Action]]) -> None:
        """Count the starts of a round that only replace an unready replica, and so will be unready too."""
        self._unready, self._restarted = self._unready + self._restarted, Counter()
        if not self._unready:
            return
        end, workloads = self._end, self._end.index.workloads
        stops = Counter((one.workload, one.machine) for wave in waves for one in wave if one.action == "stop")
        moved: Counter[int] = Counter()
        for (at, machine), count in self._unready.items():
            moved[at] += min(count, stops[workloads[at].name, machine.name])
        shrinkage = Counter({at: max(0, len(workloads[at].spec.running) - end.count(at)) for at in moved})
        self._unhealed += moved - shrinkage

    def stop(self, stops: Iterable[Replica]) -> Counter[int]:
        """Apply stops, and return those of replicas that were up."""
        stopped: Counter[int] = Counter()
        for at, machine in stops:
            if self._unready.get((at, machine)):
                self._unready[at, machine] -= 1
            elif not machine.resolved.down:
                stopped[at] += 1
                self.up[at] -= 1
        return stopped

    def start(self, starts: Iterable[Replica]) -> None:
        for at, machine in starts:
            if self._unhealed.get(at):
                self._unhealed[at] -= 1
                self._restarted[at, machine] += 1
            else:
                self.up[at] += 1

    def serving(self, replicas: Mapping[Replica, int]) -> Counter[int]:
        """Return how many of the replicas on some machines are up."""
        serving: Counter[int] = Counter()
        for (at, machine), count in replicas.items():
            if not machine.resolved.down:
                serving[at] += count - self._unready[at, machine] - self._restarted[at, machine]
        return +serving


class Pace:
    """Follows each workload's counts, wave by wave."""

    def __init__(self, end: EndState, health: Health) -> None:
        self._end, self._workloads = end, end.index.workloads
        self._health = health
        self._before = [len(workload.spec.running) for workload in self._workloads]
        self._after = [end.count(at) for at in range(len(self._workloads))]
        self._up_before = list(self._health.up)
        self._live = list(self._before)
        self._reached = list(self._before)
        # By machine: the workloads whose stopped replicas may still run there, since nothing can reach it.
        self._unfenced: dict[IndexedMachine, list[int]] = defaultdict(list)
        self._budgets = end.index.fleet.spec.disruption_budgets
        positions = end.index.fleet.workload_index
        self._members = [{positions[name] for name in budget.workloads} for budget in self._budgets]
        self._budgets_of: dict[int, set[int]] = defaultdict(set)
        for number, members in enumerate(self._members):
            for at in members:
                self._budgets_of[at].add(number)

    def advance(
        self,
        starts: Sequence[Replica],
        stops: Sequence[Replica],
        paused: Mapping[Replica, int],
        released: Iterable[IndexedMachine],
    ) -> Iterator[Fault]:
        """Judge one wave, with all its starts first and with all its stops first, and then apply it.

        Args:
            starts: The replicas that start.
            stops: Those that stop.
            paused: Those on machines that are down for maintenance during this wave, and come back after it.
            released: The machines that it releases.
        """
        started = Counter(at for at, _ in starts)
        stopped = self._health.stop(stops)
        taken_down = stopped + self._health.serving(paused)
        lowest = {at: self._health.up[at] + stopped[at] - count for at, count in taken_down.items()}
        for at, count in started.items():
            yield from self._check_surge(at, count)
        for at, up in lowest.items():
            yield from self._check_lowest(at, up)
        yield from self._check_one_at_a_time(started + taken_down)
        for number in sorted({number for at in lowest for number in self._budgets_of.get(at, ())}):
            yield from self._check_budget(number, lowest)
        self._health.start(starts)
        self._apply(started, stops, released)

    def _apply(self, started: Counter[int], stops: Sequence[Replica], released: Iterable[IndexedMachine]) -> None:
        for at, machine in stops:
            if machine.resolved.down and machine in self._end.released and not self._workloads[at].max_surge:
                self._unfenced[machine].append(at)
            else:
                self._live[at] -= 1
        for machine in released:
            for at in self._unfenced.pop(machine, ()):
                self._live[at] -= 1
        for at, count in started.items():
            self._live[at] += count
            self._reached[at] = max(self._reached[at], self._live[at])

    def _check_surge(self, at: int, starts: int) -> Iterator[Fault]:
        workload = self._workloads[at]
        most = max(self._before[at], self._after[at]) + workload.max_surge
        if workload.spec.archetype == "appliance":
            most = 1
        if (highest := self._live[at] + starts) > most:
            yield Fault("max_surge", f"{workload.name} may have {highest} replicas live, above {most}")

    def _check_lowest(self, at: int, up: int) -> Iterator[Fault]:
        workload = self._workloads[at]
        least = min(self._steady(at) - workload.max_unavailable, self._up_before[at])
        if up < least:
            yield Fault("max_unavailable", f"{workload.name} may have {up} replicas up, below {least}")
        if self._is_quorum(at) and 2 * up <= (size := min(self._reached[at], self._after[at])):
            yield Fault("quorum", f"{workload.name} is left with {up} of {size} replicas, which is no majority")

    def _check_one_at_a_time(self, changes: Counter[int]) -> Iterator[Fault]:
        for at, count in changes.items():
            if count > 1 and self._is_quorum(at):
                yield Fault("quorum", f"{self._workloads[at].name} changes {count} replicas at once")

    def _check_budget(self, number: int, lowest: Mapping[int, int]) -> Iterator[Fault]:
        budget = self._budgets[number]
        up = {at: lowest.get(at, self._health.up[at]) for at in self._members[number]}
        if budget.max_unavailable is not None:
            down = sum(max(0, self._steady(at) - count) for at, count in up.items())
            if down > budget.max_unavailable:
                message = f"{down} replicas of {budget.title} are down, above {budget.max_unavailable}"
                yield Fault("disruption_budgets", message)
        elif budget.min_available is not None:
            least = min(budget.min_available, sum(self._after[at] for at in up if not self._workloads[at].daemon))
            if (total := sum(up.values())) < least:
                yield Fault("disruption_budgets", f"{total} replicas of {budget.title} are up, below {least}")

    def _steady(self, at: int) -> int:
        return min(self._before[at], self._after[at])

    def _is_quorum(self, at: int) -> bool:
        """Starting from none and stopping for good are exempt."""
        return self._workloads[at].spec.quorum and self._steady(at) > 0
