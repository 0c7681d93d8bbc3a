"""How many replicas may be down, extra or changing in one wave."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from fleetplan.verifier.end_state import EndState
from fleetplan.verifier.index import Fault
from fleetplan_models.fleet import Fleet
from fleetplan_models.plan import Plan


def with_migration(fleet: Fleet, plan: Plan) -> Fleet:
    """Return the fleet in which a migrating appliance is movable, unless it says otherwise itself."""
    if plan.migration is None:
        return fleet
    name = plan.migration.workload
    workloads = (
        one.replace(movable=True) if one.name == name and one.movable is None else one for one in fleet.workloads
    )
    return fleet.model_copy(update={"workloads": tuple(workloads)})


class Pace:
    """Follows each workload's count of live replicas, wave by wave."""

    def __init__(self, end: EndState) -> None:
        self._workloads = end.index.workloads
        self._before = [len(workload.spec.running) for workload in self._workloads]
        self._after = [end.count(at) for at in range(len(self._workloads))]
        self._live = list(self._before)
        self._reached = list(self._before)
        self._budgets = end.index.fleet.spec.disruption_budgets
        self._budgets_of: dict[int, set[int]] = defaultdict(set)
        for number, budget in enumerate(self._budgets):
            for name in budget.workloads:
                self._budgets_of[end.index.fleet.workload_index[name]].add(number)
        self._down = [0] * len(self._budgets)

    def advance(self, starts: Counter[int], stops: Counter[int]) -> Iterator[Fault]:
        """Judge one wave's counts by workload, with all starts first and with all stops first, and then apply it."""
        for at in starts | stops:
            yield from self._check(at, starts[at], stops[at])
        strained = {number for at, count in stops.items() for number in self._shift(at, -count)}
        for number in sorted(strained):
            budget = self._budgets[number]
            if self._down[number] > budget.max_unavailable:
                title, down = budget.name or ", ".join(budget.workloads), self._down[number]
                yield "disruption_budgets", f"{down} replicas of {title} are down, above {budget.max_unavailable}"
        for at, count in starts.items():
            self._shift(at, count)
            self._reached[at] = max(self._reached[at], self._live[at])

    def _check(self, at: int, starts: int, stops: int) -> Iterator[Fault]:
        workload, before, after = self._workloads[at], self._before[at], self._after[at]
        most = 1 if workload.spec.archetype == "appliance" else max(before, after) + workload.max_surge
        least = min(before, after) - workload.max_unavailable
        highest, lowest = self._live[at] + starts, self._live[at] - stops
        if starts and highest > most:
            yield "max_surge", f"{workload.name} may have {highest} replicas live, above {most}"
        if stops and lowest < least:
            yield "max_unavailable", f"{workload.name} may have {lowest} replicas live, below {least}"
        if workload.spec.quorum and before and after:
            if starts + stops > 1:
                yield "quorum", f"{workload.name} changes {starts + stops} replicas at once"
            if stops and 2 * lowest <= (size := min(self._reached[at], after)):
                yield "quorum", f"{workload.name} is left with {lowest} of {size} replicas, which is no majority"

    def _shift(self, at: int, change: int) -> set[int]:
        """Change a live count, and return the budgets that now have more replicas down."""
        steady = min(self._before[at], self._after[at])
        more_down = max(0, steady - self._live[at] - change) - max(0, steady - self._live[at])
        self._live[at] += change
        budgets = self._budgets_of.get(at, set())
        for number in budgets:
            self._down[number] += more_down
        return budgets if more_down > 0 else set()
