"""What blocks a replica, in words and figures."""

from collections.abc import Iterable

from fleetplan.problem.devices import best_fit, charge
from fleetplan.problem.ledger import Blocker, Ledger
from fleetplan.problem.primitives import Devices, Filter, Limit, Resource, TopologySpread
from fleetplan.problem.problem import BARRED
from fleetplan.problem.rules.custom import Answers
from fleetplan.problem.tallies import OUTSIDE, AffinityRow, LimitRow, ShareLimitRow, SpreadRow
from fleetplan_models.quantities import WHOLE_GPU, show_amount
from fleetplan_models.verdicts import Retry, Verdict
from fleetplan_models.words import listed


def spread_terms(rule: TopologySpread) -> str:
    """Say what a spread asks, as in "max_skew 1, min_domains 3"."""
    terms = {
        "max_skew": rule.max_skew,
        "max_per_domain": rule.max_per_domain,
        "min_domains": rule.min_domains or None,
        "max_skew_at_start": rule.max_skew_at_start,
    }
    return ", ".join(f"{name} {value}" for name, value in terms.items() if value is not None)


def limit_terms(rule: Limit) -> str:
    """Say what a limit allows, as in "at most 2 replicas of web"."""
    if not rule.ceiling:
        return f"no {rule.what}"
    what = rule.plural if rule.plural and rule.ceiling > 1 else rule.what
    return f"at most {rule.ceiling:,} {what}"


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


def _filter(ledger: Ledger, machine: int, rule: Filter) -> Verdict:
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


def _counted_members(ledger: Ledger, machine: int, row: LimitRow) -> list[int]:
    """Return the members of a limit that have a replica in this machine's domain."""
    if row.rule.over == "machine":
        members = set(row.rule.members)
        return [guest for guest in ledger.guests[machine] if guest in members]
    bucket = ledger.bucket(row.tally, machine)
    return [
        member
        for member in row.rule.members
        if any(ledger.bucket(row.tally, host) == bucket for host in ledger.machines_of[member])
    ]


def _limit(ledger: Ledger, workload: int, machine: int, row: LimitRow) -> Verdict:
    problem, rule = ledger.problem, row.rule
    weight_of = dict(rule.weighted_members())
    others_guard = rule.guard is not None and rule.guard != workload
    # Daemons come with the machine, so no move frees what they hold here.
    fixed = sum(weight_of.get(each, 0) for each in ledger.guests[machine] if problem.is_daemon[each])
    hopeless = not others_guard and fixed + weight_of.get(workload, 0) > rule.ceiling
    count, names = ledger.count(row.tally, machine), _names(ledger, _counted_members(ledger, machine, row))
    beside = f" beside {problem.workloads[rule.guard].name}" if rule.guard is not None else ""
    held = f"; it holds {count} ({listed(names)})" if count else ""
    return Verdict(
        rule=rule.source.rule,
        reason=f"{_where(ledger, row.tally, machine)} may hold {limit_terms(rule)}{beside}{held}",
        retry=_retry(hopeless),
        wanted=f"at most {rule.ceiling}",
        actual=str(count + weight_of.get(workload, 0)),
        held_by=_names(ledger, [rule.guard]) if rule.guard is not None and others_guard else names,
    )


def _affinity(ledger: Ledger, machine: int, row: AffinityRow) -> Verdict:
    problem, candidate = ledger.problem, ledger.candidates[machine]
    scope = problem.tallies.all[row.own].scope
    near = [candidate] if scope.per_machine else scope.of_candidate == scope.of_candidate[candidate]
    could_come = any((problem.access[problem.profile[each], near] != BARRED).any() for each in row.rule.partners)
    where = _where(ledger, row.own, machine)
    reason = f"{where} has no replica of {row.rule.what}" + ("" if could_come else ", and cannot host one")
    return Verdict(
        rule=row.rule.source.rule, reason=reason, retry=_retry(not could_come), wanted=row.rule.what, actual="none"
    )


def _spread(ledger: Ledger, machine: int, row: SpreadRow) -> Verdict:
    rule = row.rule
    counts = ledger.domain_counts(row)
    here = ledger.count(row.tally, machine)
    wanted = spread_terms(rule)
    actual = f"{here} here and {counts.emptiest() or 0} in the emptiest of {counts.domains}"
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


def verdict(ledger: Ledger, workload: int, machine: int, blocker: Blocker) -> Verdict:
    """Put into words something that `Ledger.blockers` gave for this workload and machine."""
    match blocker:
        case Filter():
            return _filter(ledger, machine, blocker)
        case Resource():
            return _resource(ledger, workload, machine, blocker)
        case Devices():
            return _devices(ledger, workload, machine, blocker)
        case LimitRow():
            return _limit(ledger, workload, machine, blocker)
        case AffinityRow():
            return _affinity(ledger, machine, blocker)
        case SpreadRow():
            return _spread(ledger, machine, blocker)
        case ShareLimitRow():
            return _share_limit(ledger, workload, machine, blocker)


def verdicts(ledger: Ledger, workload: int, machine: int, *, staying: bool = False) -> tuple[Verdict, ...]:
    """Return every rule that blocks one more replica on this machine."""
    blockers = ledger.blockers(workload, machine, staying=staying)
    return tuple(verdict(ledger, workload, machine, blocker) for blocker in blockers)
