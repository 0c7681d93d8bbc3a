"""Rules of the user's own, as primitives."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, Limit, MachineTest, Mismatch, Source
from fleetplan.problem.renumbering import candidate_identity
from fleetplan_models.custom import CustomFilter, CustomLimit, CustomRule, Outcome, PluginError
from fleetplan_models.resolved import ResolvedMachine

SECTION = "rules"


@dataclass(frozen=True, eq=False)
class Answers(MachineTest):
    """What a custom filter said of each candidate. Workloads that got the same answers share one."""

    name: str
    outcomes: Mapping[Hashable, Outcome]
    view = "identity"

    @property
    def accepted(self) -> Collection[Hashable]:
        return [candidate for candidate, outcome in self.outcomes.items() if outcome.reason is None]

    def read(self, machine: ResolvedMachine) -> Hashable:
        return candidate_identity(machine)

    def mismatch(self, seen: Hashable) -> Mismatch | None:
        reason = self.outcomes[seen].reason
        return None if reason is None else Mismatch(reason, self.describe(), "blocked")

    def describe(self) -> str:
        return f"passes {self.name}"


def checked_rules(fleet: ResolvedFleet) -> tuple[CustomRule, ...]:
    """Return the fleet's plug-in rules. Raise PluginError for what is no rule, or for a name used twice."""
    rules = fleet.spec.rules
    for rule in rules:
        if not isinstance(rule, CustomRule):
            raise PluginError(f"{rule!r} is not a rule; decorate it with custom_filter, custom_limit or sorter")
    for name, count in Counter(rule.name for rule in rules).items():
        if count > 1:
            raise PluginError(f"{count} plug-in rules are named {name}; give each its own name")
    return rules


def _filters_of(rule: CustomFilter, fleet: ResolvedFleet) -> Iterator[Filter]:
    source = Source(rule.name, SECTION, rule.name, "")
    candidates = list(map(candidate_identity, fleet.candidates))
    tests: dict[tuple[Outcome, ...], Answers] = {}
    for index, workload in enumerate(fleet.workloads):
        if not rule.applies(workload):
            continue
        outcomes = tuple(rule.ask(workload, fleet.candidates, fleet.spec.store))
        if all(outcome.reason is None for outcome in set(outcomes)):
            continue
        if (test := tests.get(outcomes)) is None:
            test = tests[outcomes] = Answers(rule.name, dict(zip(candidates, outcomes, strict=True)))
        yield Filter(source, index, test)


def compile_custom_filters(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Ask each filter about every candidate. One that reads what is placed is refused, so no engine can skip it."""
    for rule in checked_rules(fleet):
        if isinstance(rule, CustomFilter):
            yield from _filters_of(rule, fleet)


def _limit_of(rule: CustomLimit, fleet: ResolvedFleet) -> Limit:
    weights = {index: weight for index, weight in enumerate(map(rule.weigh, fleet.workloads)) if weight}
    source = Source(rule.name, SECTION, rule.name, "")
    return Limit(source, tuple(weights), rule.over, rule.ceiling, rule.name, weights=tuple(weights.values()))


def compile_custom_limits(fleet: ResolvedFleet) -> Iterator[Limit]:
    """Have each limit weigh every workload."""
    return (_limit_of(rule, fleet) for rule in checked_rules(fleet) if isinstance(rule, CustomLimit))
