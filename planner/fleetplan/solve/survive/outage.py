"""A running fleet that takes failures as a scheduler would: it drops, gives up on or replaces each replica."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.no_room import why_no_room
from fleetplan.solve.survive.refill import KeepGoing, Want, refill
from fleetplan_models.drill import Aftermath, Effect, Fate
from fleetplan_models.words import counted

DEFAULT_RESTARTS_PER_HOUR = 6
_HOUR = 3600
# When one replica was replaced, in seconds.
History = tuple[int, ...]


def restart_ceiling(problem: Problem, workload: int) -> int:
    fleet, spec = problem.fleet.spec, problem.workloads[workload].spec
    layers = (spec, fleet.services.get(spec.service or ""), fleet.policy)
    given = (layer.max_restarts_per_hour for layer in layers if layer is not None)
    return next((ceiling for ceiling in given if ceiling is not None), DEFAULT_RESTARTS_PER_HOUR)


@per_object
def _members(problem: Problem) -> dict[str | None, list[int]]:
    members = defaultdict(list)
    for index, workload in enumerate(problem.workloads):
        members[workload.spec.service].append(index)
    return members


class Outage:
    """The caller takes replicas off the ledger and passes them to `absorb`. `names` has each machine's name."""

    def __init__(self, ledger: Ledger, names: Sequence[str], keep_going: KeepGoing) -> None:
        self._ledger, self._problem, self._names, self._keep_going = ledger, ledger.problem, names, keep_going
        # Each workload's count before any failure, from when it is first hit.
        self._sizes: dict[int, int] = {}
        # Of the replacements that run, by workload and machine; and of the replicas that wait for room.
        self._histories: dict[tuple[int, int], list[History]] = defaultdict(list)
        self._waiting: dict[int, list[History]] = defaultdict(list)
        # The rule and the cause, for each workload with a replica that will not come back.
        self._abandoned: dict[int, tuple[str, str]] = {}
        self.ended: set[int] = set()
        self._started: list[Replica] = []
        self._stopped: list[Replica] = []

    def undo(self) -> None:
        """Take back what one `absorb` did to the ledger."""
        for replica in self._started:
            self._ledger.remove(*replica)
        for replica in self._stopped:
            self._ledger.add(*replica)

    def restarted_on(self, workload: int, machine: int) -> bool:
        return bool(self._histories.get((workload, machine)))

    def _judge(self, workload: int, machine: int, now: int) -> None:
        histories, ceiling = self._histories[workload, machine], restart_ceiling(self._problem, workload)
        recent = tuple(time for time in (histories.pop() if histories else ()) if now - time < _HOUR)
        if self._problem.workloads[workload].spec.on_failure == "drop":
            self._abandoned[workload] = "on_failure", 'on_failure = "drop", so it is not replaced'
        elif len(recent) >= ceiling:
            cause = f"it has used its {counted(ceiling, 'restart')} an hour, so it is given up"
            self._abandoned[workload] = "max_restarts_per_hour", cause
        else:
            self._waiting[workload].append(recent)

    def _end_services(self, hit: Sequence[int], before: dict[int, int]) -> list[str]:
        """Stop each service that has lost an essential workload for good."""
        ledger, workloads = self._ledger, self._problem.workloads
        gone = [each for each in hit if not ledger.totals[each] and not self._waiting.get(each)]
        fatal = {workloads[each].spec.service: each for each in reversed(gone) if workloads[each].spec.essential}
        fatal.pop(None, None)
        for service, culprit in fatal.items():
            for member in _members(self._problem)[service]:
                self.ended.add(member)
                waited = self._waiting.pop(member, None)
                if member in gone or not (ledger.totals[member] or waited):
                    continue
                before.setdefault(member, ledger.totals[member])
                cause = f"its service {service} ends with {workloads[culprit].name}, which is essential"
                self._abandoned[member] = "essential", cause
                for machine in list(ledger.machines_of[member]):
                    for replica in (each for each in ledger.replicas_on(machine) if each[0] == member):
                        ledger.remove(*replica)
                        self._stopped.append(replica)
        return sorted(map(str, fatal))

    def _tier(self, workload: int) -> tuple[int, bool]:
        spec = self._problem.workloads[workload].spec
        return -spec.priority, not spec.essential

    def _replace(self, now: int, known: Sequence[Replica]) -> None:
        """Bring each waiting workload to its minimum, the higher priorities first, and then to its former count."""
        totals, workloads = self._ledger.totals, self._problem.workloads
        goals = {each: min(totals[each] + len(waits), workloads[each].high) for each, waits in self._waiting.items()}
        wants = [
            Want((level, *self._tier(each)), each, count)
            for each, goal in goals.items()
            for level, count in enumerate(dict.fromkeys((min(workloads[each].low, goal), goal)))
            if count > totals[each]
        ]

        def may_start(workload: int) -> bool:
            # A partner may go past its former count, if it is one that is replaced at all.
            free = workloads[workload].spec.on_failure == "replace" and workload not in self._abandoned
            most = workloads[workload].high if free and workload not in self.ended else goals.get(workload, 0)
            return totals[workload] < most

        self._started = refill(self._ledger, wants, may_start, self._keep_going, known)[0].placed
        for workload, machine, _ in self._started:
            waits = self._waiting[workload]
            self._histories[workload, machine].append((*(waits.pop(0) if waits else ()), now))
        for workload, waits in list(self._waiting.items()):
            if not waits or totals[workload] >= workloads[workload].high:
                del self._waiting[workload]

    def _effect(self, workload: int, before: int, failed: int, machines: Sequence[int]) -> Effect:
        resolved, after = self._problem.workloads[workload], self._ledger.totals[workload]
        whole = after >= min(self._sizes.get(workload, before), resolved.high)
        fate: Fate = "lost" if not after else "replaced" if whole else "degraded"
        rule = cause = None
        if fate != "replaced" and workload in self._waiting:
            rule, cause = why_no_room(self._ledger, workload)
        elif fate != "replaced":
            rule, cause = self._abandoned.get(workload, ("replicas", "it is declared with no replicas"))
        return Effect(
            workload=resolved.name,
            service=resolved.spec.service,
            essential=resolved.spec.essential,
            fate=fate,
            before=before,
            failed=failed,
            after=after,
            machines=tuple(self._names[machine] for machine in sorted(machines)),
            rule=rule,
            cause=cause,
        )

    def _falls_short(self, workload: int) -> bool:
        resolved, after = self._problem.workloads[workload], self._ledger.totals[workload]
        least = min(resolved.low, self._sizes.get(workload, 0))
        return after < (least if resolved.spec.on_failure == "replace" else 1) and resolved.high > 0

    def absorb(self, lost: Sequence[Replica], now: int = 0, known: Sequence[Replica] = ()) -> Aftermath:
        """Deal with the replicas just taken off the ledger, and with those that still wait. Try `known` first."""
        totals, workloads = self._ledger.totals, self._problem.workloads
        lost = [replica for replica in lost if not workloads[replica[0]].daemon]
        failed = Counter(workload for workload, _, _ in lost)
        before = {each: totals[each] + failed[each] for each in (*failed, *self._waiting)}
        for workload, count in before.items():
            self._sizes.setdefault(workload, count)
        fallen = [each for each in failed if workloads[each].spec.quorum and 2 * totals[each] <= self._sizes[each]]
        for workload, machine, _ in lost:
            self._judge(workload, machine, now)
        ended = self._end_services(list(failed), before)
        self._replace(now, known)
        homes = defaultdict(list)
        for workload, machine, _ in self._started:
            homes[workload].append(machine)
        before = {each: totals[each] - len(machines) for each, machines in homes.items()} | before
        harmed = (*fallen, *filter(self._falls_short, before))
        return Aftermath(
            survived=not ended and not any(workloads[each].spec.essential for each in harmed),
            effects=tuple(
                self._effect(each, before[each], failed[each], homes[each])
                for each in sorted(before, key=lambda each: (self._tier(each), each))
            ),
            quorums_fallen=tuple(workloads[each].name for each in sorted(fallen)),
            services_ended=tuple(ended),
        )
