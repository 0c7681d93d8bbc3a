"""A problem bound by only some of its rules, and cut down to the workloads that those rules force to run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fleetplan.problem.primitives import (
    Affinity,
    Ceiling,
    Daemon,
    Devices,
    FleetWide,
    Limit,
    MachinePreference,
    Minimum,
    Pin,
    Primitive,
    SoftSeparation,
    Survival,
    TopologySpread,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.renumbering import Renumbering
from fleetplan_models.resolved import ResolvedWorkload


def is_hard(rule: Primitive) -> bool:
    """Tell whether a rule can make a layout invalid, and does not merely cost something."""
    if isinstance(rule, TopologySpread):
        return rule.weight is None
    return not isinstance(rule, MachinePreference | SoftSeparation)


def is_quorum(rule: Primitive) -> bool:
    """Tell whether a rule keeps a quorum's majority through a loss."""
    return isinstance(rule, TopologySpread) and rule.quorum


def forced_by(rule: Primitive) -> int | None:
    """Return the workload that a rule needs replicas of, if there is one."""
    if isinstance(rule, Minimum | Pin | Daemon):
        return rule.workload
    return rule.workload if isinstance(rule, TopologySpread) and (rule.min_domains or is_quorum(rule)) else None


def named_by(rule: Primitive) -> tuple[int, ...]:
    """Return the workloads that a rule singles out."""
    if isinstance(rule, FleetWide):
        return ()
    match rule:
        case Limit():
            return rule.members if rule.guard is None else (rule.guard, *rule.members)
        case Affinity():
            return rule.workload, *rule.partners
        case TopologySpread():
            return rule.members
        case _:
            return (rule.workload,)


def caps_moves(rule: Primitive) -> bool:
    """Tell whether a rule is a ceiling on moves."""
    return isinstance(rule, Ceiling) and rule.goal == "moves"


def _held_in_place(problem: Problem, rules: Sequence[Primitive]) -> set[int]:
    """Return the running workloads that a cap on moves makes relevant: all of them, if they share anything."""
    running = set(problem.running_workload.tolist())
    if any(isinstance(rule, Daemon) or not (named_by(rule) or caps_moves(rule)) for rule in rules):
        return running
    return running & {each for rule in rules for each in named_by(rule)}


def _with_helpers(workloads: set[int], helpers: Mapping[int, Sequence[Sequence[int]]]) -> set[int]:
    """Return some workloads, the groups that could help them, the groups that could help those, and so on."""
    found, waiting = set(workloads), list(workloads)
    seen: set[int] = set()
    while waiting:
        for group in helpers.get(waiting.pop(), ()):
            if id(group) not in seen:
                seen.add(id(group))
                waiting += set(group) - found
                found.update(group)
    return found


def _present(problem: Problem, rules: Sequence[Primitive]) -> set[int]:
    """Return the workloads that are forced to run, and those whose replicas could help them."""
    found = {workload for rule in rules if (workload := forced_by(rule)) is not None}
    helpers: dict[int, list[Sequence[int]]] = defaultdict(list)
    # Equal selectors share one tuple, which is gone through only once.
    spread_members = {id(rule.members): rule.members for rule in rules if isinstance(rule, TopologySpread)}
    for members in spread_members.values():
        for member in members:
            helpers[member].append(members)
    for rule in rules:
        if isinstance(rule, Affinity):
            helpers[rule.workload].append(rule.partners)
        elif caps_moves(rule):
            found |= _held_in_place(problem, rules)
    return _with_helpers(found, helpers)


def _bears_on(rule: Primitive, present: Collection[int]) -> bool:
    if isinstance(rule, Limit):
        return (rule.guard is None or rule.guard in present) and any(each in present for each in rule.members)
    if isinstance(rule, FleetWide):
        return True
    return rule.workload in present


class InForce(NamedTuple):
    """Some hard rules, and the workloads that they bind."""

    rules: list[Primitive]
    workloads: list[int]


def in_force(problem: Problem, rules: Iterable[Primitive]) -> InForce:
    """Return the hard rules among these that could bind anything, and the workloads that they bind."""
    hard = [rule for rule in rules if is_hard(rule)]
    # An affinity to a daemon goes with the daemon, or leaving the daemon out would narrow what is valid.
    absent = problem.daemons.keys() - {rule.workload for rule in hard if isinstance(rule, Daemon)}
    hard = [rule for rule in hard if not (isinstance(rule, Affinity) and absent.intersection(rule.partners))]
    present = _present(problem, hard)
    return InForce([rule for rule in hard if _bears_on(rule, present)], sorted(present))


def rules_about(problem: Problem, workloads: Collection[int]) -> list[Primitive]:
    """Return the rules that bear on these workloads and the daemons, when nothing else has to run or stay."""
    wanted = {None, *workloads, *problem.daemons}
    rules = (rule for rule in problem.primitives if forced_by(rule) in wanted and not caps_moves(rule))
    return in_force(problem, rules).rules


def _on_any_devices(workload: ResolvedWorkload) -> ResolvedWorkload:
    return replace(workload, spec=workload.spec.model_copy(update={"running_devices": None}))


def _quorums(rules: Iterable[Primitive]) -> set[tuple[int, ...]]:
    return {rule.members for rule in rules if isinstance(rule, TopologySpread) and rule.quorum}


def _without_quorums(rule: Survival, lifted: Collection[tuple[int, ...]]) -> Survival:
    """A quorum's spread stands for its majority, so leaving out the one leaves out the other."""
    return rule._replace(
        quorums=tuple(workload for workload in rule.quorums if (workload,) not in lifted),
        sets=tuple(group._replace(quorum=False) if group.members in lifted else group for group in rule.sets),
    )


def subproblem(problem: Problem, rules: Iterable[Primitive]) -> Problem:
    """Return a problem with no goals that has a valid layout exactly if these of a problem's rules can all hold."""
    binding, present = in_force(problem, rules)
    number = {workload: position for position, workload in enumerate(present)}
    lifted = _quorums(problem.primitives) - _quorums(binding)
    workloads = [problem.workloads[each] for each in present]
    if not any(isinstance(rule, Devices) for rule in binding):
        workloads = [_on_any_devices(each) if each.spec.running_devices else each for each in workloads]
    fleet = replace(problem.fleet, workloads=tuple(workloads))
    binding = [_without_quorums(rule, lifted) if isinstance(rule, Survival) else rule for rule in binding]
    return Problem(fleet, list(map(Renumbering(number).restate, binding)), ())
