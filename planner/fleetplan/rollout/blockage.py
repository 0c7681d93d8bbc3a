"""Say what a rollout is stuck on."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from fleetplan.problem.layout import name_machines
from fleetplan.problem.primitives import Filter, Limit, Resource, Source, TopologySpread
from fleetplan.problem.tallies import LimitRow
from fleetplan.problem.terms import limit_terms
from fleetplan.rollout.obstacles import in_the_way, waiting
from fleetplan.rollout.occupancy import Obstacle
from fleetplan.rollout.snapshot import CURRENT, RolloutReplica
from fleetplan.rollout.state import RolloutState
from fleetplan_models.resolved import ResolvedWorkload
from fleetplan_models.words import counted

_MOST_LINKS = 12
_LEAVERS_NAMED = 3


class Hold(NamedTuple):
    """One link in a deadlock: the rule that holds up a start or a stop of a workload, and how."""

    source: Source
    workload: int
    message: str


class _WaitForGraph:
    """Who waits for whom in a rollout that is stuck, in words."""

    def __init__(self, state: RolloutState) -> None:
        self.state = state
        self.workloads = state.problem.workloads
        self.names, _ = name_machines(state.problem, state.target.candidates.tolist())

    def _title(self, replica: RolloutReplica) -> str:
        name = self.workloads[replica.workload].name
        return name if replica.old == CURRENT else f"the old {name}"

    def _version_title(self, version: int) -> str:
        workload = self.state.workload_of[version]
        return self.workloads[workload].name if workload == version else f"the old {self.workloads[workload].name}"

    def _limit_reason(self, rule: Limit) -> str:
        if rule.guard is not None:
            return f"a {rule.over} with {self._version_title(rule.guard)} may hold {limit_terms(rule)}"
        where = "" if rule.over in (None, "machine") else f" in its {rule.over}"
        if rule.resource:
            return f"too little {rule.resource} is left {rule.what}"
        return f"there is no room for another {rule.what}{where}"

    def _reason(self, start: RolloutReplica, obstacle: Obstacle, leavers: list[RolloutReplica]) -> tuple[Source, str]:
        if isinstance(obstacle, LimitRow):
            present = set(map(self.state.occupancy.versions.of, leavers))
            rule = (
                obstacle if obstacle.rule.guard == start.workload else obstacle.guarded_by(present.__contains__)
            ).rule
            owner = self.state.workload_of[start.workload if rule.guard is None else rule.guard]
            is_on_old = rule.source.workload and rule.source.workload not in self.state.problem.fleet.workload_index
            source = Source.of(rule.source.rule, self.workloads[owner]) if is_on_old else rule.source
            return source, self._limit_reason(rule)
        if isinstance(obstacle, TopologySpread):
            above = f"more than {obstacle.max_skew_at_start} above the emptiest"
            return obstacle.source, f"the start would leave its {obstacle.over} {above} (max_skew_at_start)"
        if isinstance(obstacle, Filter):
            return obstacle.source, "the machine takes no new replica of it"
        if isinstance(obstacle, Resource):
            return obstacle.source, f"too little {obstacle.name} is free"
        return obstacle.source, "too little GPU is free"

    def _until(self, leavers: list[RolloutReplica]) -> str:
        if not leavers:
            return ""
        events = (f"{self._title(leaver)} leaves {self.names[leaver.machine]}" for leaver in leavers[:_LEAVERS_NAMED])
        return f" until {', '.join(dict.fromkeys(events))}"

    def _without_partner(self, start: RolloutReplica, cannot: str) -> Hold:
        state = self.state
        affinities = state.occupancy.rows[start.workload].affinities
        unmet = (each for each in affinities if not state.occupancy.count(each.partners, start.machine))
        rule = next(unmet, affinities[0]).rule
        message = f"{cannot} without {rule.what}, which cannot start there with it"
        if state.max_parallel is not None:
            message += f", in waves of at most {state.max_parallel} (--max-parallel)"
        return Hold(rule.source, start.workload, message)

    def _on_start(self, start: RolloutReplica) -> tuple[Hold, list[RolloutReplica]]:
        """Return why a replica cannot start, and the leavers that it waits for."""
        state = self.state
        workload = self.workloads[start.workload]
        cannot = f"{workload.name} cannot start on {self.names[start.machine]}"
        if obstacle := state.occupancy.obstacle(start):
            leavers = in_the_way(state, start, obstacle)
            source, reason = self._reason(start, obstacle, leavers)
            return Hold(source, start.workload, f"{cannot}{self._until(leavers)}: {reason}"), leavers
        if state.availability.may_start(start.workload) and state.occupancy.rows[start.workload].affinities:
            return self._without_partner(start, cannot), []
        own_leavers = state.to_leave(start.workload)
        source = Source.of("max_surge", workload, "rollout.max_surge")
        message = f"{cannot} until one of its replicas stops: max_surge is {workload.max_surge}"
        return Hold(source, start.workload, message), own_leavers

    def _stop_reason(self, index: int) -> tuple[Source, str]:
        """Return the rule that keeps a workload's replicas from stopping, and the end of a sentence that says so."""
        availability = self.state.availability
        workload = self.workloads[index]
        not_up = availability.health.not_up[index]
        unwell = f" with {counted(not_up, 'replica')} of it not up" if not_up else ""
        match availability.stop_barred_by(index):
            case "max_unavailable":
                source = Source.of("max_unavailable", workload, "rollout.max_unavailable")
                return (
                    source,
                    f"first: max_unavailable is {workload.max_unavailable}{unwell}, and {_why_no_detour(workload)}",
                )
            case "quorum":
                return Source.of("quorum", workload), f"first: the rest would be no majority{unwell}"
            case "disruption_budgets":
                number = availability.spent_budget(index) or 0
                budget = availability.budgets[number]
                field, asks = "max_unavailable", f"allows {budget.max_unavailable} unavailable"
                if budget.min_available is not None:
                    field, asks = "min_available", f"needs {budget.min_available} up"
                source = Source("disruption_budgets", "disruption_budgets", str(number), field)
                return source, f"first: the budget of {budget.title} {asks}{unwell}"
        rule = self.state.needed_by[index][0].rule
        source = rule.source._replace(key=self.workloads[self.state.workload_of[rule.workload]].name)
        return source, f"while {self._version_title(rule.workload)} needs it, and the two cannot leave together"

    def _on_stops(self, leavers: list[RolloutReplica]) -> Iterator[Hold]:
        """Yield why each workload among these leavers cannot stop one, if it cannot."""
        for workload, leaver in {leaver.workload: leaver for leaver in leavers}.items():
            if not self.state.availability.may_stop(leaver) or workload in self.state.needed_by:
                source, reason = self._stop_reason(workload)
                cannot = f"{self._title(leaver)} cannot stop on {self.names[leaver.machine]}"
                yield Hold(source, workload, f"{cannot} {reason}")

    def _awaited_workloads(self, start: RolloutReplica, leavers: list[RolloutReplica]) -> Iterable[int]:
        affinities = self.state.occupancy.rows[start.workload].affinities
        partners = {partner for affinity in affinities for partner in affinity.rule.partners}
        return dict.fromkeys([*(leaver.workload for leaver in leavers), *sorted(partners)])

    def holds(self) -> Iterator[Hold]:
        """Follow who waits for whom, breadth first, until the chain closes or ends."""
        state = self.state
        starts = sorted(waiting(state), key=lambda start: state.occupancy.obstacle(start) is None)
        if not starts:
            leavers = [replica for excess in state.excess.values() for replica in excess]
            yield from self._on_stops(leavers[:_MOST_LINKS])
            return
        first_start = {start.workload: start for start in reversed(starts)}
        chain = starts[:1]
        awaited: list[RolloutReplica] = []
        for start in islice(chain, _MOST_LINKS):
            hold, leavers = self._on_start(start)
            yield hold
            awaited += leavers[:_LEAVERS_NAMED]
            for workload in self._awaited_workloads(start, leavers[:_LEAVERS_NAMED]):
                if workload in first_start and first_start[workload] not in chain:
                    chain.append(first_start[workload])
        yield from self._on_stops(awaited)


def _why_no_detour(workload: ResolvedWorkload) -> str:
    if not workload.max_surge:
        return "max_surge is 0"
    return "no other machine has room for it meanwhile" if workload.movable else "it is not movable"


def holds_of(state: RolloutState) -> list[Hold]:
    """Return what holds up a rollout: a chain of starts that wait, and then the stops that they wait for.

    Args:
        state: A rollout that is stuck.
    """
    return list(_WaitForGraph(state).holds())
