"""The relaxations of the rules that belong to the policy, the machines, the types and the pools."""

import math
from collections.abc import Iterator

from fleetplan.explainer.amend import as_written
from fleetplan.explainer.relaxations import POLICY, STRIDES, Change, Relaxation, Target, with_amount
from fleetplan.problem.primitives import (
    Limit,
    PoolLimit,
    PoolMinimum,
    Primitive,
    PurchaseLimit,
    Reserve,
    Survival,
    TopologySpread,
    Transient,
)
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.closures import DOWN
from fleetplan_models.conflict import Amendment, Remedy
from fleetplan_models.policy import Policy
from fleetplan_models.pool import Pool
from fleetplan_models.quantities import resource_of, show_amount
from fleetplan_models.words import listed

_HEADROOM_STEPS = 10
_MOST_REPAIRED_SINGLY = 3
# Under `survive`, a replica may need a spare machine as well as its own.
MOST_MACHINES_PER_REPLICA = 2


def _higher_cap(policy: Policy, position: int, last: int) -> Relaxation:
    cap = policy.caps[position]

    def change(step: int) -> Change:
        caps = list(map(as_written, policy.caps))
        caps[position]["max"] = cap.max + step
        return Change(f"raise the cap on {cap.category} from {cap.max} to {cap.max + step}", {"caps": caps})

    return POLICY.in_steps("cap", change, last)


def _higher_max_count(instance_type: str, most: int, last: int) -> Relaxation:
    def change(step: int) -> Change:
        return Change(f"raise max_count of {instance_type} from {most} to {most + step}", {"max_count": most + step})

    return Target("instance_types", instance_type).in_steps("max_count", change, last)


def _less_headroom(policy: Policy, resource: str) -> Relaxation:
    share = policy.headroom[resource]

    def change(step: int) -> Change:
        lower = float(share * (_HEADROOM_STEPS - step) / _HEADROOM_STEPS)
        fields = {"headroom": as_written(policy)["headroom"] | {resource: lower}}
        return Change(f"lower the headroom of {resource} from {float(share):g} to {lower:g}", fields)

    return POLICY.in_steps("headroom", change, _HEADROOM_STEPS)


def _higher_quota(problem: Problem, rule: Limit, resource: str, position: int) -> Relaxation:
    policy, stride = problem.fleet.spec.policy, STRIDES.get(resource, 1)
    machines = _most_machines(problem) + problem.declared
    wanted = sum(
        weight * (machines if problem.is_daemon[each] else int(problem.high[each]))
        for each, weight in rule.weighted_members()
    )

    def change(step: int) -> Change:
        most = (rule.ceiling // stride + step) * stride
        quotas = list(map(as_written, policy.quotas))
        quotas[position]["requests"] = with_amount(quotas[position]["requests"], resource, most)
        amounts = f"from {show_amount(resource, rule.ceiling)} to {show_amount(resource, most)}"
        return Change(f"raise what may be requested {rule.what} {amounts}", {"quotas": quotas})

    return POLICY.in_steps("quota", change, last=math.ceil(wanted / stride))


def _most_machines(problem: Problem) -> int:
    return MOST_MACHINES_PER_REPLICA * int(problem.low.sum())


def _higher_pool_max(pool: Pool, most: int, last: int) -> Relaxation:
    def change(step: int) -> Change:
        return Change(f"raise max of the pool {pool.name} from {most} to {most + step}", {"max": most + step})

    return Target("pools", pool.name).in_steps("pool_size", change, last)


def _higher_pool_limit(pool: Pool, rule: PoolLimit, resource: str, machines: int) -> Relaxation:
    # A sum of sizes is a multiple of this, so no amount between two steps could help.
    stride = max(1, math.gcd(*rule.sizes.tolist()))

    def change(step: int) -> Change:
        most = (rule.ceiling // stride + step) * stride
        amounts = f"from {show_amount(resource, rule.ceiling)} to {show_amount(resource, most)}"
        limits = with_amount(as_written(pool)["limits"], resource, most)
        return Change(f"raise the limit of the pool {pool.name} {amounts}", {"limits": limits})

    last = machines * int(rule.sizes.max(initial=0)) // stride
    return Target("pools", pool.name).in_steps("pool_size", change, last)


def _lower_pool_min(pool: Pool) -> Relaxation:
    def change(step: int) -> Change:
        least = pool.min - step
        return Change(f"lower min of the pool {pool.name} from {pool.min} to {least}", {"min": least})

    return Target("pools", pool.name).in_steps("pool_size", change, last=pool.min)


def _of_a_pool(problem: Problem, rule: PoolLimit | PoolMinimum) -> Relaxation:
    pool = next(pool for pool in problem.fleet.spec.pools if pool.name == rule.pool)
    if isinstance(rule, PoolMinimum):
        return _lower_pool_min(pool)
    machines = _most_machines(problem) + problem.declared + pool.min
    if rule.resource is None:
        return _higher_pool_max(pool, rule.ceiling, last=machines)
    return _higher_pool_limit(pool, rule, rule.resource, machines)


def wider_pools(problem: Problem) -> Iterator[Relaxation]:
    """Yield more offers for each pool that is narrowed. What is not on offer is in no conflict, but may end one."""
    if not problem.fleet.spec.instance_types:
        return
    for field, noun in (("types", "instance type"), ("zones", "zone"), ("markets", "market")):
        for pool in problem.fleet.spec.pools:
            if getattr(pool, field) is not None:
                message = f"let the pool {pool.name} buy machines of any {noun}"
                yield Target("pools", pool.name).at_once("pool_offers", message, {field: None})


def _brought_up(problem: Problem) -> Iterator[Relaxation]:
    """Yield the repair of each entry of machines that is down, and then of them all."""
    down = [entry for entry in problem.fleet.spec.machines if entry.down]
    choices = [[entry] for entry in down[:_MOST_REPAIRED_SINGLY]]
    for entries in [*choices, down] if len(down) > 1 else choices:
        remedy = Remedy(
            kind="repair",
            message=f"bring {listed(name for entry in entries for name in entry.names)} back up",
            amendments=tuple(Amendment(section="machines", name=each.name, fields={"down": False}) for each in entries),
        )
        yield Relaxation(remedy.kind, {1: remedy}.__getitem__)


def _not_transient(policy: Policy, resource: str) -> Relaxation:
    kept = [key for key in policy.transient if resource_of(key) != resource]
    message = f"let a replica that leaves give up its {resource} at once, by taking it out of transient"
    return POLICY.at_once("transient", message, {"transient": kept})


def _not_surviving(policy: Policy, key: str) -> Relaxation:
    kept = [other for other in policy.survive_keys if other != key]
    return POLICY.at_once("survive", f"give up surviving the loss of a {key}", {"survive": kept or None})


def _of_the_policy(problem: Problem, rule: Primitive) -> Iterator[Relaxation]:
    source, policy = rule.source, problem.fleet.spec.policy
    match rule:
        case Limit(resource=str(resource)) if source.position is not None:
            yield _higher_quota(problem, rule, resource, source.position)
        case Limit() if source.rule == "caps" and source.position is not None:
            yield _higher_cap(policy, source.position, last=int(problem.high[list(rule.members)].sum()))
        case Reserve():
            yield _less_headroom(policy, source.field)
        case Transient():
            yield _not_transient(policy, rule.resource)
        case Survival() | TopologySpread(quorum=True):
            yield _not_surviving(policy, rule.over)


def fleet_relaxations(problem: Problem, rule: Primitive) -> Iterator[Relaxation]:
    """Yield the ways to loosen one rule of a conflict that edit no workload."""
    if isinstance(rule, PoolLimit | PoolMinimum):
        yield _of_a_pool(problem, rule)
    elif isinstance(rule, PurchaseLimit) and rule.source.section == "instance_types":
        yield _higher_max_count(rule.source.key, rule.ceiling, last=_most_machines(problem))
    elif rule.source == DOWN:
        yield from _brought_up(problem)
    else:
        yield from _of_the_policy(problem, rule)
