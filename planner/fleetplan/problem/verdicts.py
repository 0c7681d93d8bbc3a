"""What blocks a replica, in words and figures."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fleetplan.problem.devices import best_fit, charge
from fleetplan.problem.ledger import Blocker, Ledger
from fleetplan.problem.primitives import Devices, Filter, Limit, PoolLimit, Resource, Transient
from fleetplan.problem.problem import BARRED
from fleetplan.problem.rules.custom import Answers
from fleetplan.problem.supply import amount_used
from fleetplan.problem.tallies import OUTSIDE, AffinityRow, GangRow, LimitRow, ShareLimitRow, SpreadRow
from fleetplan.problem.terms import limit_terms, spread_terms, supply_terms
from fleetplan.problem.transient import claim_on
from fleetplan_models.quantities import WHOLE_GPU, show_amount
from fleetplan_models.verdicts import Retry, Verdict
from fleetplan_models.words import listed


def _retry(hopeless: bool) -> Retry:
    return "never" if hopeless else "on-change"


def _names(ledger: Ledger, workloads: Iterable[int]) -> tuple[str, ...]:
    return tuple(ledger.problem.workloads[each].name for each in workloads)


def _where(ledger: Ledger, tally: int, machine: int) -> str:
    scope = ledger.problem.tallies.all[tally].scope
    bucket = ledger.bucket(tally, machine)
    if scope.per_machine or bucket == OUTSIDE:
        return "this machine"
    return "the fleet" if scope.key is None else f"{scope.key} {scope.names[bucket]}"


def _shortage(
    rule: str, resource: str, wanted: int, free: int, note: str, holders: tuple[str, ...], hopeless: bool
) -> Verdict:
    asked, left = show_amount(resource, wanted), show_amount(resource, max(0, free))
    held = f"; held by {listed(holders)}" if holders else ""
    short = show_amount(resource, wanted - free)
    reason = f"needs {asked}, and {left} is free{note}: {short} short" if wanted else f"is already {short} over{note}"
    return Verdict(
        rule=rule,
        reason=reason + held,
        retry=_retry(hopeless),
        wanted=asked,
        actual=left,
        resource=resource,
        shortfall=wanted - free,
        held_by=holders,
    )


def _filter(ledger: Ledger, _: int, machine: int, rule: Filter) -> Verdict:
    seen = rule.test.read(ledger.problem.candidates[ledger.candidates[machine]])
    mismatch = rule.test.mismatch(seen)
    assert mismatch is not None
    if isinstance(rule.test, Answers):
        return Verdict(rule=rule.source.rule, reason=mismatch.reason, retry=rule.test.outcomes[seen].retry)
    return Verdict(rule=rule.source.rule, retry="never", **mismatch._asdict())


def _set_aside(ledger: Ledger, candidate: int, column: int) -> str:
    """Say what is held back of a candidate's resource, if anything is."""
    problem, parts = ledger.problem, []
    if problem.candidates[candidate].committed.get(problem.resources[column].name):
        parts.append("what is committed")
    if ledger.end_state and problem.room[candidate, column] < problem.capacity[candidate, column]:
        parts.append("headroom")
    return f" after {' and '.join(parts)}" if parts else ""


def _resource(ledger: Ledger, workload: int, machine: int, rule: Resource) -> Verdict:
    problem, candidate = ledger.problem, ledger.candidates[machine]
    column = [each.name for each in problem.resources].index(rule.name)
    used = {each: count * int(rule.demand[each]) for each, count in ledger.guests[machine].items() if rule.demand[each]}
    movable = sum(amount for each, amount in used.items() if not problem.is_daemon[each])
    wanted, free = int(rule.demand[workload]), int(ledger.free[machine, column])
    note = _set_aside(ledger, candidate, column)
    holders = _names(ledger, sorted(used, key=lambda each: -used[each]))
    return _shortage(rule.source.rule, rule.name, wanted, free, note, holders, wanted > free + movable)


def _devices(ledger: Ledger, workload: int, machine: int, rule: Devices) -> Verdict:
    problem, loads, need = ledger.problem, ledger.device_loads[machine], int(rule.need[workload])
    guests = ledger.gpu_guests.get(machine, [])
    emptied = problem.device_loads(ledger.candidates[machine])
    for each, devices in guests:
        if problem.is_daemon[each]:
            charge(emptied, int(rule.need[each]), devices)
    if not loads:
        free, note = 0, " (it has no GPUs)"
    elif need >= WHOLE_GPU:
        free, note = WHOLE_GPU * loads.count(0), " in whole devices"
    else:
        free, note = max(0, WHOLE_GPU - min(loads)), " on the emptiest device"
    holders = _names(ledger, dict.fromkeys(each for each, _ in guests))
    return _shortage(rule.source.rule, "gpu", need, free, note, holders, best_fit(emptied, need) is None)


def _counted_replicas(ledger: Ledger, machine: int, row: LimitRow) -> dict[int, int]:
    """Count, by member of a limit, the replicas in this machine's domain."""
    if row.rule.over == "machine":
        members = set(row.rule.members)
        return {guest: count for guest, count in ledger.guests[machine].items() if guest in members}
    counts = {member: ledger.count_near(member, row.tally, machine) for member in row.rule.members}
    return {member: count for member, count in counts.items() if count}


def _weight_shown(rule: Limit, weight: int) -> str:
    return show_amount(rule.resource, weight) if rule.resource else str(weight)


def _limit(ledger: Ledger, workload: int, machine: int, row: LimitRow) -> Verdict:
    problem, rule = ledger.problem, row.rule
    weight_of = dict(rule.weighted_members())
    others_guard = rule.guard is not None and rule.guard != workload
    # Daemons come with the machine, so no move frees what they hold here.
    fixed = sum(weight_of.get(each, 0) for each in ledger.guests[machine] if problem.is_daemon[each])
    hopeless = not others_guard and fixed + weight_of.get(workload, 0) > rule.ceiling
    counted_here = _counted_replicas(ledger, machine, row)
    count = sum(weight_of[member] * replicas for member, replicas in counted_here.items())
    names = _names(ledger, counted_here)
    beside = f" beside {problem.workloads[rule.guard].name}" if rule.guard is not None else ""
    held = f"; it holds {_weight_shown(rule, count)} ({listed(names)})" if count else ""
    return Verdict(
        rule=rule.source.rule,
        reason=f"{_where(ledger, row.tally, machine)} may hold {limit_terms(rule)}{beside}{held}",
        retry=_retry(hopeless),
        wanted=f"at most {_weight_shown(rule, rule.ceiling)}",
        actual=_weight_shown(rule, count + weight_of.get(workload, 0)),
        held_by=_names(ledger, [rule.guard]) if rule.guard is not None and others_guard else names,
    )


def _affinity(ledger: Ledger, _: int, machine: int, row: AffinityRow) -> Verdict:
    problem, candidate = ledger.problem, ledger.candidates[machine]
    scope = problem.tallies.all[row.own].scope
    near = [candidate] if scope.per_machine else scope.of_candidate == scope.of_candidate[candidate]
    could_come = any((problem.access[problem.profile[each], near] != BARRED).any() for each in row.rule.partners)
    where = _where(ledger, row.own, machine)
    reason = f"{where} has no replica of {row.rule.what}" + ("" if could_come else ", and cannot host one")
    return Verdict(
        rule=row.rule.source.rule, reason=reason, retry=_retry(not could_come), wanted=row.rule.what, actual="none"
    )


def _gang(ledger: Ledger, workload: int, machine: int, row: GangRow) -> Verdict:
    rule, scope = row.rule, ledger.problem.tallies.all[row.tally].scope
    bucket = next(iter(ledger.counts[row.tally]))
    home = "on another machine" if scope.per_machine else f"in {rule.over} {scope.names[bucket]}"
    return Verdict(
        rule=rule.source.rule,
        reason=f"all its replicas must share one {rule.over}, and it runs {home}",
        retry="on-change",
        wanted=home,
        actual=_where(ledger, row.tally, machine),
        held_by=_names(ledger, [workload]),
    )


def _transient(ledger: Ledger, workload: int, machine: int, rule: Transient) -> Verdict:
    claim = claim_on(ledger, rule, workload, machine)
    assert claim is not None
    note = " while the replicas that leave keep theirs"
    holders = _names(ledger, claim.leavers)
    return _shortage(rule.source.rule, rule.resource, claim.wanted, claim.free, note, holders, hopeless=False)


def _spread(ledger: Ledger, _: int, machine: int, row: SpreadRow) -> Verdict:
    rule = row.rule
    counts = ledger.domain_counts(row)
    here = ledger.count(row.tally, machine)
    wanted = spread_terms(rule)
    actual = f"{here} here and {counts.emptiest} in the emptiest of {counts.domains}"
    owner = ledger.problem.workloads[rule.workload].name
    return Verdict(
        rule=rule.source.rule,
        reason=f"one more in {_where(ledger, row.tally, machine)} would put the spread of {owner} over {rule.over} "
        f"({wanted}) out of reach: it has {actual}",
        retry=_retry(rule.max_per_domain == 0 or rule.min_domains > counts.domains + counts.elsewhere),
        wanted=wanted,
        actual=actual,
        held_by=_names(ledger, (each for each in rule.members if ledger.totals[each])),
    )


def _share_limit(ledger: Ledger, workload: int, machine: int, row: ShareLimitRow) -> Verdict:
    most, total = ledger.share_allowance(row)
    count = ledger.count(row.tally, machine)
    return Verdict(
        rule=row.rule.source.rule,
        reason=f"at most {most} of {total} replicas may be on machines with {row.rule.test.describe()}; it has {count}",
        retry=_retry(row.rule.share * int(ledger.problem.high[workload]) < 1),
        wanted=f"at most {most}",
        actual=str(count + 1),
        held_by=_names(ledger, [workload] if count else []),
    )


_VERDICT_OF: Mapping[type, Callable[[Ledger, int, int, Any], Verdict]] = {
    Filter: _filter,
    Resource: _resource,
    Transient: _transient,
    Devices: _devices,
    LimitRow: _limit,
    AffinityRow: _affinity,
    GangRow: _gang,
    SpreadRow: _spread,
    ShareLimitRow: _share_limit,
}


def verdict(ledger: Ledger, workload: int, machine: int, blocker: Blocker) -> Verdict:
    """Put into words something that `Ledger.blockers` gave for this workload and machine."""
    return _VERDICT_OF[type(blocker)](ledger, workload, machine, ledger.to_blame(blocker, workload, machine))


def purchase_verdicts(ledger: Ledger, offer: int) -> list[Verdict]:
    """Return every limit that forbids one more machine from an offer."""
    found = []
    for limit in ledger.purchase_blockers(offer):
        reason, may_free_up = supply_terms(limit), False
        if isinstance(limit, PoolLimit):
            used = amount_used(limit, ledger.candidates[ledger.on])
            reason += f"; it has {show_amount(limit.resource, used) if limit.resource else used}"
            # Releasing one of its machines would make room.
            may_free_up = bool(ledger.problem.releasable[np.intersect1d(limit.candidates, ledger.candidates)].any())
        found.append(Verdict(rule=limit.source.rule, reason=reason, retry=_retry(not may_free_up)))
    return found


def verdicts(ledger: Ledger, workload: int, machine: int, *, staying: bool = False) -> tuple[Verdict, ...]:
    """Return every rule that blocks one more replica on this machine."""
    blockers = ledger.blockers(workload, machine, staying=staying)
    # One rule may block through several rows.
    return tuple(dict.fromkeys(verdict(ledger, workload, machine, blocker) for blocker in blockers))
