"""What each primitive demands, in a sentence."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fleetplan.problem.primitives import (
    UNLIMITED,
    Affinity,
    Bools,
    Ceiling,
    Daemon,
    Devices,
    Filter,
    Gang,
    Ints,
    Keep,
    Limit,
    MachinePreference,
    Minimum,
    Pin,
    PoolLimit,
    PoolMinimum,
    Primitive,
    PurchaseLimit,
    Reserve,
    Resource,
    ShareLimit,
    SoftSeparation,
    Survival,
    TopologySpread,
    Transient,
)
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.rules.closures import IsUp
from fleetplan.problem.supply import SupplyLimit
from fleetplan.problem.terms import limit_terms, spread_terms, supply_terms
from fleetplan_models.quantities import WHOLE_GPU, show_amount
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import counted, listed


def title_of(candidate: ResolvedMachine) -> str:
    """Return what a sentence calls a machine or an offer."""
    in_pool = f" in the pool {candidate.pool}" if candidate.pool else ""
    return candidate.name or f"a new {candidate.instance_type}{in_pool}"


def _names(problem: Problem, workloads: Iterable[int]) -> str:
    return listed(problem.workloads[each].name for each in workloads)


def _share(problem: Problem, candidates: Bools) -> str:
    parts = [(candidates[: problem.declared], "machine"), (candidates[problem.declared :], "offer")]
    return " and ".join(f"{int(mask.sum()):,} of {counted(len(mask), noun)}" for mask, noun in parts if len(mask))


def _filter(problem: Problem, rule: Filter) -> str:
    passing, name = problem.masks.passing(rule.test), problem.workloads[rule.workload].name
    if isinstance(rule.test, IsUp):
        down = [problem.candidates[machine].name for machine in np.flatnonzero(~passing)]
        return f"nothing runs on a machine that is down ({listed(down)})"
    text = f"{name} ({rule.test.describe()}) may {'start' if rule.starts_only else 'run'} on {_share(problem, passing)}"
    homes = [candidate for candidate, _ in problem.running[rule.workload] if not passing[candidate]]
    for candidate in (homes or np.flatnonzero(~passing).tolist())[:1]:
        machine = problem.candidates[candidate]
        if mismatch := rule.test.check(machine):
            text += f"; not on {title_of(machine)}: {mismatch.reason}"
    return text


def _sizes(problem: Problem, name: str, demand: Ints, sizes: Ints, present: Sequence[int]) -> str:
    askers = sorted((each for each in present if demand[each]), key=lambda each: -demand[each])
    if not askers:
        return f"a machine with more {name} committed than it has can host nothing"
    asks = listed(f"{problem.workloads[each].name} takes {show_amount(name, int(demand[each]))}" for each in askers)
    reach = (problem.access[np.unique(problem.profile[askers])] != BARRED).any(axis=0) & (sizes < UNLIMITED // 2)
    rule, largest = f"replicas must fit their machine ({asks})", int(sizes[reach].max(initial=0))
    if largest <= 0:
        return f"{rule}; no machine open to them has any {name}"
    return f"{rule}; the largest machine open to them has {show_amount(name, largest)}"


def _limit(problem: Problem, rule: Limit, present: Sequence[int]) -> str:
    where = f"each {rule.over}" if rule.over else "the fleet"
    beside = "" if rule.guard is None else f" with {problem.workloads[rule.guard].name}"
    members = sorted(set(rule.members).intersection(present))
    obvious = len(members) == 1 and problem.workloads[members[0]].name == rule.named
    names = "" if obvious or not members else f" ({_names(problem, members)})"
    return f"{where}{beside} may hold {limit_terms(rule)}{names}"


def _affinity(problem: Problem, rule: Affinity) -> str:
    text = f"each {rule.over} with {problem.workloads[rule.workload].name} must also run {rule.what}"
    if problem.is_daemon[list(rule.partners)].any():
        return text
    return f"{text}, which has at most {counted(int(problem.high[list(rule.partners)].sum()), 'replica')}"


def _spread(problem: Problem, rule: TopologySpread) -> str:
    name = problem.workloads[rule.workload].name
    if rule.quorum:
        keeps = f"{_names(problem, rule.members)} must keep a majority after losing a {rule.over}"
        if not rule.max_per_domain:
            return f"{keeps}, which takes at least 3 replicas"
        return f"{keeps}, so none may hold over {rule.max_per_domain}"
    candidates = np.flatnonzero(problem.masks.passing(*(each.test for each in rule.eligible))).tolist()
    domains = dict.fromkeys(filter(None, (problem.candidates[candidate].domain(rule.over) for candidate in candidates)))
    among = f"among {listed(domains)}" if domains else f"and no machine open to it has a {rule.over}"
    return f"{name} spreads over {rule.over} ({spread_terms(rule)}), {among}"


def _resource(problem: Problem, rule: Resource, present: Sequence[int]) -> str:
    return _sizes(problem, rule.name, rule.demand, rule.capacity, present)


def _devices(problem: Problem, rule: Devices, present: Sequence[int]) -> str:
    text = _sizes(problem, "gpu", rule.need, WHOLE_GPU * rule.devices - rule.held, present)
    if any(0 < rule.need[each] < WHOLE_GPU for each in present):
        return f"{text}, and no share spans two devices"
    return text


def _survival(problem: Problem, rule: Survival, present: Sequence[int]) -> str:
    if rule.fallen_voters:
        return str(rule.fallen_voters[0])
    essential = _names(problem, sorted({*rule.replaced, *rule.quorums}.intersection(present)))
    spares = ", with no spot machine as a spare" if set(rule.off_spot_spares).intersection(present) else ""
    return f"{essential or 'what is essential'} must recover from the loss of any one {rule.over}{spares}"


def _reserve(problem: Problem, rule: Reserve) -> str:
    share = problem.fleet.spec.policy.headroom[rule.source.field]
    return f"headroom keeps {float(share) * 100:g}% of each machine's {rule.resource} free"


def _share_limit(problem: Problem, rule: ShareLimit) -> str:
    share = f"{float(rule.share) * 100:g}% of the replicas of {problem.workloads[rule.workload].name}"
    return f"at most {share}, rounded down, may be on machines with {rule.test.describe()}"


def _preference(problem: Problem, rule: MachinePreference) -> str:
    return f"{problem.workloads[rule.workload].name} prefers {' + '.join(test.describe() for test in rule.tests)}"


def _minimum(problem: Problem, rule: Minimum) -> str:
    return f"{problem.workloads[rule.workload].name} needs {counted(rule.replicas, 'replica')}"


def _daemon(problem: Problem, rule: Daemon) -> str:
    reach = _share(problem, problem.daemons[rule.workload])
    return f"the daemon {problem.workloads[rule.workload].name} runs on every machine that it may: {reach}"


def _pin(problem: Problem, rule: Pin) -> str:
    workload = problem.workloads[rule.workload]
    homes = dict.fromkeys(problem.candidates[machine].name for machine, _ in problem.running[rule.workload])
    why = f" ({workload.spec.pinned_by})" if workload.spec.pinned_by and rule.source.rule == "movable" else ""
    return f"{workload.name} may not move from {listed(homes)}{why}"


def _keep(problem: Problem, rule: Keep) -> str:
    kept = (each.machine for each in problem.all(Keep) if each.source == rule.source)
    return f"{listed(problem.candidates[machine].name for machine in kept)} may not be released"


def _supply_limit(problem: Problem, rule: SupplyLimit) -> str:
    text = supply_terms(rule)
    if isinstance(rule, PurchaseLimit):
        return text
    staying = [problem.candidates[each].name for each in rule.candidates[~problem.releasable[rule.candidates]]]
    return f"{text}, and {listed(staying)} cannot be released" if staying else text


def _pool_minimum(problem: Problem, rule: PoolMinimum) -> str:
    declared = int(np.count_nonzero(rule.candidates < problem.declared))
    supply = f"it has {declared:,}, and {counted(len(rule.candidates) - declared, 'offer')}"
    return f"the pool {rule.pool} needs at least {counted(rule.machines, 'machine')} ({supply})"


def _gang(problem: Problem, rule: Gang) -> str:
    return f"all the replicas of {problem.workloads[rule.workload].name} must share one {rule.over}"


def _soft_separation(problem: Problem, rule: SoftSeparation) -> str:
    return f"{problem.workloads[rule.workload].name} prefers a {rule.over} apart from {rule.what}"


def _transient(problem: Problem, rule: Transient) -> str:
    text = f"a replica that leaves a machine holds its {rule.resource} there until the plan ends"
    if overfull := [problem.candidates[machine].name for machine in np.flatnonzero(rule.spare < 0)]:
        return f"{text}, so no move relieves {listed(overfull)}"
    return text


def _ceiling(problem: Problem, rule: Ceiling) -> str:
    if rule.goal == "moves":
        return f"at most {counted(int(rule.most), 'replica')} may move"
    text = f"the fleet may cost at most {float(rule.most):g} an hour"
    voters = [machine.name for machine in problem.fleet.machines if machine.voter and machine.price]
    return f"{text}, and its voters are never released ({listed(voters)})" if voters else text


# The rules that many workloads may share, and so are told with only some of them.
_OF_SHARED_RULES: Mapping[type, Callable[[Problem, Any, Sequence[int]], str]] = {
    Resource: _resource,
    Devices: _devices,
    Limit: _limit,
    Survival: _survival,
}
_OF_OTHER_RULES: Mapping[type, Callable[[Problem, Any], str]] = {
    Filter: _filter,
    Reserve: _reserve,
    Affinity: _affinity,
    TopologySpread: _spread,
    ShareLimit: _share_limit,
    MachinePreference: _preference,
    Minimum: _minimum,
    Daemon: _daemon,
    Pin: _pin,
    Keep: _keep,
    PurchaseLimit: _supply_limit,
    PoolLimit: _supply_limit,
    PoolMinimum: _pool_minimum,
    Gang: _gang,
    SoftSeparation: _soft_separation,
    Transient: _transient,
    Ceiling: _ceiling,
}


def state(problem: Problem, rule: Primitive, present: Sequence[int]) -> str:
    """Say what a rule demands. Of the workloads that share it, only those `present` are named."""
    if shared := _OF_SHARED_RULES.get(type(rule)):
        return shared(problem, rule, present)
    return _OF_OTHER_RULES[type(rule)](problem, rule)
