"""What each primitive demands, in a sentence."""

from collections.abc import Iterable, Sequence

import numpy as np

from fleetplan.problem.primitives import (
    UNLIMITED,
    Affinity,
    Bools,
    Ceiling,
    Daemon,
    Devices,
    Filter,
    Ints,
    Limit,
    MachinePreference,
    Minimum,
    Pin,
    Primitive,
    PurchaseLimit,
    Reserve,
    Resource,
    ShareLimit,
    Survival,
    TopologySpread,
)
from fleetplan.problem.problem import BARRED, Problem
from fleetplan.problem.verdicts import limit_terms, spread_terms
from fleetplan_models.quantities import show_amount
from fleetplan_models.words import counted, listed


def _names(problem: Problem, workloads: Iterable[int]) -> str:
    return listed(problem.workloads[each].name for each in workloads)


def _share(problem: Problem, candidates: Bools) -> str:
    parts = [(candidates[: problem.declared], "machine"), (candidates[problem.declared :], "offer")]
    return " and ".join(f"{int(mask.sum()):,} of {counted(len(mask), noun)}" for mask, noun in parts if len(mask))


def _filter(problem: Problem, rule: Filter) -> str:
    passing, name = problem.masks.passing(rule.test), problem.workloads[rule.workload].name
    text = f"{name} ({rule.test.describe()}) may {'start' if rule.starts_only else 'run'} on {_share(problem, passing)}"
    homes = [candidate for candidate, _ in problem.running[rule.workload] if not passing[candidate]]
    for candidate in (homes or np.flatnonzero(~passing).tolist())[:1]:
        machine = problem.candidates[candidate]
        if mismatch := rule.test.check(machine):
            text += f"; not on {machine.name or f'a new {machine.instance_type}'}: {mismatch.reason}"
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
    obvious = len(members) == 1 and rule.what.endswith(f" of {problem.workloads[members[0]].name}")
    names = "" if obvious or not members else f" ({_names(problem, members)})"
    return f"{where}{beside} may hold {limit_terms(rule)}{names}"


def _need(problem: Problem, rule: Affinity) -> str:
    text = f"each {rule.over} with {problem.workloads[rule.workload].name} must also run {rule.what}"
    if problem.is_daemon[list(rule.partners)].any():
        return text
    return f"{text}, which has at most {counted(int(problem.high[list(rule.partners)].sum()), 'replica')}"


def _balance(problem: Problem, rule: TopologySpread) -> str:
    name = problem.workloads[rule.workload].name
    if rule.source.field == "quorum":
        keeps = f"{name} must keep a majority after losing a {rule.over}"
        if not rule.max_per_domain:
            return f"{keeps}, which takes at least 3 replicas"
        return f"{keeps}, so none may hold over {rule.max_per_domain}"
    candidates = np.flatnonzero(problem.masks.passing(*(each.test for each in rule.eligible))).tolist()
    domains = dict.fromkeys(filter(None, (problem.candidates[candidate].domain(rule.over) for candidate in candidates)))
    among = f"among {listed(domains)}" if domains else f"and no machine open to it has a {rule.over}"
    return f"{name} spreads over {rule.over} ({spread_terms(rule)}), {among}"


def state(problem: Problem, rule: Primitive, present: Sequence[int]) -> str:
    """Say what a rule demands. Of the workloads that share it, only those `present` are named."""
    match rule:
        case Filter():
            return _filter(problem, rule)
        case Resource():
            return _sizes(problem, rule.name, rule.demand, rule.capacity, present)
        case Devices():
            sizes = _sizes(problem, "gpu", rule.need, 1000 * rule.devices - rule.held, present)
            shared = any(0 < rule.need[each] < 1000 for each in present)
            return sizes + ", and no share spans two devices" * shared
        case Reserve():
            share = problem.fleet.spec.policy.headroom[rule.source.field]
            return f"headroom keeps {float(share) * 100:g}% of each machine's {rule.resource} free"
        case Limit():
            return _limit(problem, rule, present)
        case Affinity():
            return _need(problem, rule)
        case TopologySpread():
            return _balance(problem, rule)
        case ShareLimit():
            share_of = f"{float(rule.share) * 100:g}% of the replicas of {_names(problem, [rule.workload])}"
            return f"at most {share_of}, rounded down, may be on machines with {rule.test.describe()}"
        case MachinePreference():
            return f"{_names(problem, [rule.workload])} prefers {' + '.join(test.describe() for test in rule.tests)}"
        case Minimum():
            return f"{_names(problem, [rule.workload])} needs {counted(rule.replicas, 'replica')}"
        case Daemon():
            reach = _share(problem, problem.daemons[rule.workload])
            return f"the daemon {_names(problem, [rule.workload])} runs on every machine that it may: {reach}"
        case Pin():
            homes = listed(dict.fromkeys(problem.workloads[rule.workload].spec.running))
            return f"{_names(problem, [rule.workload])} may not move from {homes}"
        case PurchaseLimit():
            kind = f"of type {rule.source.key} " if rule.source.section == "instance_types" else ""
            most = f"at most {counted(rule.ceiling, 'machine')}" if rule.ceiling else "no machine"
            return f"{most} {kind}may be bought"
        case Ceiling():
            moves = f"at most {counted(int(rule.most), 'replica')} may move"
            return moves if rule.goal == "moves" else f"the fleet may cost at most {float(rule.most):g} an hour"
        case Survival():
            essential = _names(problem, sorted({*rule.replaced, *rule.quorums}.intersection(present)))
            return f"{essential or 'what is essential'} must recover from the loss of any one {rule.over}"
