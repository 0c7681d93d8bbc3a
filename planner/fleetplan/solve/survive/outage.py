"""A running fleet that takes failures as a scheduler would: it drops, gives up on or replaces each replica."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.survive.health import Health
from fleetplan.solve.survive.no_room import Reason, why_no_room
from fleetplan.solve.survive.replacement import replace_lost
from fleetplan.solve.survive.replacer import Conditions, KeepGoing, Target
from fleetplan.solve.survive.set_effects import with_sets_as_one
from fleetplan_models.drill import Aftermath, Effect, Fate
from fleetplan_models.words import counted

DEFAULT_RESTARTS_PER_HOUR = 6
_HOUR = 3600
# The moments at which one replica was replaced, in seconds.
Restarts = tuple[int, ...]
# Every workload regains its minimum before any regains its former count.
_TO_MINIMUM, _TO_FORMER_COUNT = range(2)
_DROPPED = Reason("on_failure", 'on_failure = "drop", so it is not replaced')
_NOT_READY = Reason("unready", "no replica that runs is ready")
_NOT_WANTED = Reason("replicas", "it is declared with no replicas")


def restart_ceiling(problem: Problem, workload: int) -> int:
    """Return how often in an hour a replica is restarted: by its workload, else its service, else the policy."""
    fleet = problem.fleet.spec
    spec = problem.workloads[workload].spec
    for layer in (spec, fleet.services.get(spec.service or ""), fleet.policy):
        if layer is not None and layer.max_restarts_per_hour is not None:
            return layer.max_restarts_per_hour
    return DEFAULT_RESTARTS_PER_HOUR


@per_object
def _members(problem: Problem) -> dict[str | None, list[int]]:
    members = defaultdict(list)
    for index, workload in enumerate(problem.workloads):
        members[workload.spec.service].append(index)
    return members


class Outage:
    """A discrete-event simulation of a supervisor. The caller takes replicas off the ledger, and calls `absorb`.

    Args:
        ledger: The placement, under the rules that hold throughout.
        names: Each machine's name.
        health: What is up before the first failure. It is changed as they come.
        keep_going: Turns false when time is up.
        is_confined: Says whether a member of a set can only wait for the lost machines. By default, it must if no
            machine that is left is open to it.

    Attributes:
        ended: The workloads of the services that have ended.
    """

    def __init__(
        self,
        ledger: Ledger,
        names: Sequence[str],
        health: Health,
        keep_going: KeepGoing,
        is_confined: Callable[[int], bool] | None = None,
    ) -> None:
        self.ended: set[int] = set()
        self._ledger = ledger
        self._problem = ledger.problem
        self._workloads = ledger.problem.workloads
        self._names = names
        self._health = health
        self._keep_going = keep_going
        self._is_confined = is_confined or self._has_nowhere_to_go
        self._lost_machines: set[int] = set()
        # Each workload's count before any failure, from when it is first hit.
        self._sizes: dict[int, int] = {}
        # The restarts of each replacement that runs, by workload and machine; and of each that waits for room.
        self._restarts: dict[tuple[int, int], list[Restarts]] = defaultdict(list)
        self._waiting: dict[int, list[Restarts]] = defaultdict(list)
        # The workloads with a replica that will not come back.
        self._abandoned: dict[int, Reason] = {}

    def restarted_on(self, workload: int, machine: int) -> bool:
        """Tell whether a replica of this workload on this machine is a replacement."""
        return bool(self._restarts.get((workload, machine)))

    def _queue_or_abandon(self, workload: int, machine: int, now: int) -> None:
        earlier = self._restarts[workload, machine]
        restarts = earlier.pop() if earlier else ()
        recent = tuple(time for time in restarts if now - time < _HOUR)
        ceiling = restart_ceiling(self._problem, workload)
        if self._workloads[workload].spec.on_failure == "drop":
            self._abandoned[workload] = _DROPPED
        elif len(recent) >= ceiling:
            cause = f"it has used its {counted(ceiling, 'restart')} an hour, so it is given up"
            self._abandoned[workload] = Reason("max_restarts_per_hour", cause)
        else:
            self._waiting[workload].append(recent)

    def _queue_what_it_lacks(self, workload: int, running: int) -> None:
        """An essential workload must regain its minimum, so the replicas that it never had need room too."""
        resolved = self._workloads[workload]
        if resolved.spec.essential and resolved.spec.on_failure == "replace" and running < resolved.low:
            self._waiting[workload] += [()] * (resolved.low - running)

    def _has_nowhere_to_go(self, workload: int) -> bool:
        problem, ledger = self._problem, self._ledger
        return not (problem.access[problem.profile[workload], ledger.candidates[ledger.on]] == OPEN).any()

    def _unit(self, workload: int) -> tuple[int, ...]:
        """Return the members of a workload's set, or else the workload alone."""
        group = self._health.set_of.get(workload)
        return group.members if group else (workload,)

    def _is_gone(self, workload: int) -> bool:
        return not self._ledger.totals[workload] and not self._waiting.get(workload)

    def _ending_services(self, hit: Iterable[int]) -> dict[str, int]:
        """Return the services that have lost an essential workload for good, each with the first such workload."""
        culprits: dict[str, int] = {}
        for workload in filter(self._is_gone, hit):
            spec = self._workloads[workload].spec
            if spec.essential and spec.service is not None and all(map(self._is_gone, self._unit(workload))):
                culprits.setdefault(spec.service, workload)
        return culprits

    def _end_service(self, service: str, culprit: int) -> dict[int, int]:
        """Stop all that is left of a service. Return how many replicas each workload that this hits had."""
        ledger = self._ledger
        cause = f"its service {service} ends with {self._workloads[culprit].name}, which is essential"
        stopped = {}
        for member in _members(self._problem)[service]:
            if not self._is_gone(member):
                stopped[member] = ledger.totals[member]
                self._abandoned[member] = Reason("essential", cause)
            self.ended.add(member)
            self._waiting.pop(member, None)
            for machine in list(ledger.machines_of[member]):
                for replica in ledger.replicas_of(member, machine):
                    ledger.remove(*replica)
        return stopped

    def _urgency(self, workload: int) -> tuple[int, bool]:
        """Return a key that sorts the highest priority first, and at each priority what is essential."""
        spec = self._workloads[workload].spec
        return -spec.priority, not spec.essential

    def _targets(self, former: Mapping[int, int]) -> list[Target]:
        targets = []
        for workload, count in former.items():
            minimum = min(self._workloads[workload].low, count)
            targets.append(Target(workload, minimum, (_TO_MINIMUM, *self._urgency(workload))))
            if count > minimum:
                targets.append(Target(workload, count, (_TO_FORMER_COUNT, *self._urgency(workload))))
        return [target for target in targets if target.missing(self._ledger)]

    def _may_start(self, former: Mapping[int, int], workload: int) -> bool:
        """A partner may go past its former count, if it is one that is replaced at all."""
        resolved = self._workloads[workload]
        given_up = workload in self._abandoned or workload in self.ended
        replaced = resolved.spec.on_failure == "replace" and not given_up
        most = resolved.high if replaced else former.get(workload, 0)
        return self._ledger.totals[workload] < most

    def _replace(self, now: int, known: Sequence[Replica]) -> dict[int, list[int]]:
        """Start what waits. Return the machines of the replacements, by workload."""
        totals = self._ledger.totals
        former = {
            workload: min(totals[workload] + len(waits), self._workloads[workload].high)
            for workload, waits in self._waiting.items()
        }
        conditions = Conditions(partial(self._may_start, former), self._lost_machines)
        replacer, _ = replace_lost(self._ledger, self._targets(former), conditions, self._keep_going, known)
        started = defaultdict(list)
        for workload, machine, _ in replacer.placed:
            waits = self._waiting[workload]
            restarts = waits.pop(0) if waits else ()
            self._restarts[workload, machine].append((*restarts, now))
            self._health.note_replacement(workload, machine, len(waits))
            started[workload].append(machine)
        for workload, waits in list(self._waiting.items()):
            if not waits or totals[workload] >= self._workloads[workload].high:
                del self._waiting[workload]
        return started

    def _fate(self, workload: int, before: int) -> Fate:
        after = self._ledger.totals[workload]
        if not after:
            return "lost"
        whole = min(self._sizes.get(workload, before), self._workloads[workload].high)
        return (
            "replaced"
            if after >= whole and not self._is_below_minimum(workload) and self._serves(workload)
            else "degraded"
        )

    def _reason(self, workload: int) -> Reason:
        if workload in self._waiting:
            return why_no_room(self._ledger, workload, self._lost_machines)
        return self._abandoned.get(workload, _NOT_READY if self._ledger.totals[workload] else _NOT_WANTED)

    def _effect(self, workload: int, before: int, failed: int, machines: Sequence[int]) -> Effect:
        resolved = self._workloads[workload]
        fate = self._fate(workload, before)
        rule, cause = (None, None) if fate == "replaced" else self._reason(workload)
        return Effect(
            workload=resolved.name,
            service=resolved.spec.service,
            essential=resolved.spec.essential,
            fate=fate,
            before=before,
            failed=failed,
            after=self._ledger.totals[workload],
            machines=tuple(self._names[machine] for machine in sorted(machines)),
            rule=rule,
            cause=cause,
        )

    def _serves(self, workload: int) -> bool:
        return self._health.up(self._unit(workload)) > 0

    def _is_below_minimum(self, workload: int) -> bool:
        resolved = self._workloads[workload]
        must_return = resolved.spec.essential and resolved.spec.on_failure == "replace"
        return must_return and self._ledger.totals[workload] < resolved.low

    def _is_fatal(self, workload: int) -> bool:
        resolved = self._workloads[workload]
        if not resolved.spec.essential or not resolved.high:
            return False
        if (resolved.low or resolved.spec.on_failure == "drop") and not self._serves(workload):
            return True
        waits = workload in self._health.set_of and self._is_confined(workload)
        return self._is_below_minimum(workload) and not waits

    def absorb(
        self, lost: Sequence[Replica], machines: Collection[int], now: int = 0, known: Sequence[Replica] = ()
    ) -> Aftermath:
        """Deal with a failure, and with the replicas that still wait from earlier ones.

        Args:
            lost: The replicas just taken off the ledger.
            machines: The machines just switched off, if any.
            now: The time, in seconds.
            known: Replacements to try first.
        """
        totals, workloads = self._ledger.totals, self._workloads
        self._lost_machines = {each for each in (*self._lost_machines, *machines) if not self._ledger.on[each]}
        lost = [(workload, machine, devices) for workload, machine, devices in lost if not workloads[workload].daemon]
        failed = Counter(workload for workload, _, _ in lost)
        before = {workload: totals[workload] + failed[workload] for workload in (*failed, *self._waiting)}
        for workload in failed.keys() - self._sizes.keys():
            self._queue_what_it_lacks(workload, before[workload])
        self._sizes = before | self._sizes

        for workload, machine, _ in lost:
            self._health.note_failure(workload, machine)
            self._queue_or_abandon(workload, machine, now)
        fallen = list(self._health.fallen_quorums(failed, machines))
        ended = self._ending_services(failed)
        for service, culprit in ended.items():
            before = self._end_service(service, culprit) | before
        started = self._replace(now, known)
        for workload, hosts in started.items():
            before.setdefault(workload, totals[workload] - len(hosts))

        shown = sorted(before, key=lambda workload: (self._urgency(workload), workload))
        effects = {each: self._effect(each, before[each], failed[each], started.get(each, ())) for each in shown}
        return Aftermath(
            survived=not (ended or any(essential for _, essential in fallen) or any(map(self._is_fatal, before))),
            effects=tuple(with_sets_as_one(self._ledger, self._health.set_of, effects)),
            quorums_fallen=tuple(dict.fromkeys(name for name, _ in fallen)),
            services_ended=tuple(sorted(ended)),
        )
