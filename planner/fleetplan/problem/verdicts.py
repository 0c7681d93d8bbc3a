"""What blocks a replica, in words and figures."""

import math
import re
from collections.abc import Iterable

from fleetplan.problem.devices import best_fit, charge
from fleetplan.problem.ledger import Blocker, Ledger
from fleetplan.problem.primitives import Devices, Filter, Limit, Resource, TopologySpread
from fleetplan.problem.problem import BARRED
from fleetplan.problem.rules.custom import Answers
from fleetplan.problem.tallies import AffinityRow, LimitRow, ShareLimitRow, SpreadRow
from fleetplan_models.quantities import WHOLE_GPU, show_amount
from fleetplan_models.verdicts import Retry, Verdict
from fleetplan_models.words import listed


def spread_terms(rule: TopologySpread) -> str:
    terms = {"max_skew": rule.max_skew, "max_per_domain": rule.max_per_domain, "min_domains": rule.min_domains or None}
    return ", ".join(f"{name} {value}" for name, value in terms.items() if value is not None)


def limit_terms(rule: Limit) -> str:
    what = re.sub(r"^replica\b", "replicas", rule.what) if rule.ceiling > 1 else rule.what
    return f"at most {rule.ceiling:,} {what}" if rule.ceiling else f"no {what}"


def _retry(hopeless: bool) -> Retry:
    return "never" if hopeless else "on-change"


def _names(ledger: Ledger, workloads: Iterable[int]) -> tuple[str, ...]:
    return tuple(ledger.problem.workloads[each].name for each in workloads)


def _where(ledger: Ledger, tally: int, machine: int) -> str:
    scope = ledger.problem.tallies.all[tally].scope
    if scope.per_machine or scope.key is None:
        return "this machine" if scope.per_machine else "the fleet"
    return f"{scope.key} {scope.names[ledger.bucket(tally, machine)]}"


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


def _resource(ledger: Ledger, workload: int, machine: int, rule: Resource) -> Verdict:
    problem, candidate = ledger.problem, ledger.candidates[machine]
    column = [each.name for each in problem.resources].index(rule.name)
    used = {each: count * int(rule.demand[each]) for each, count in ledger.guests[machine].items() if rule.demand[each]}
    movable = sum(amount for each, amount in used.items() if not problem.is_daemon[each])
    wanted, free = int(rule.demand[workload]), int(ledger.free[machine, column])
    aside = ["what is committed"] if problem.candidates[candidate].committed.get(rule.name) else []
    aside += (
        ["headroom"]
        if ledger.end_state and problem.room[candidate, column] < problem.capacity[candidate, column]
        else []
    )
    note = f" after {' and '.join(aside)}" if aside else ""
    holders = _names(ledger, sorted(used, key=lambda each: -used[each]))
    return _shortage(rule.source.rule, rule.name, wanted, free, note, holders, wanted > free + movable)


def _devices(ledger: Ledger, workload: int, machine: int, rule: Devices) -> Verdict:
    problem, loads, need = ledger.problem, ledger.device_loads[machine], int(rule.need[workload])
    guests = ledger.gpu_guests.get(machine, [])
    emptied = problem.device_loads(ledger.candidates[machine])
    for each, devices in guests:
        if problem.is_daemon[each]:
            charge(emptied, int(rule.need[each]), devices)
    whole = need >= WHOLE_GPU
    free = WHOLE_GPU * loads.count(0) if whole else WHOLE_GPU - min([*loads, WHOLE_GPU])
    note = " (it has no GPUs)" if not loads else " in whole devices" if whole else " on the emptiest device"
    holders = _names(ledger, dict.fromkeys(each for each, _ in guests))
    return _shortage(rule.source.rule, "gpu", need, free, note, holders, best_fit(emptied, need) is None)


def _limit(ledger: Ledger, workload: int, machine: int, row: LimitRow) -> Verdict:
    problem, rule = ledger.problem, row.rule
    scope, members, weights = problem.tallies.all[row.tally]
    weight_of, bucket = dict(zip(members, weights, strict=True)), ledger.bucket(row.tally, machine)

    def present(each: int) -> bool:
        return any(ledger.bucket(row.tally, other) == bucket for other in ledger.machines_of[each])

    holders = (
        [each for each in ledger.guests[machine] if each in weight_of]
        if scope.per_machine
        else [*filter(present, members)]
    )
    others_guard = rule.guard is not None and rule.guard != workload
    # Daemons come with the machine, so no move frees what they hold here.
    fixed = sum(weight_of.get(each, 0) for each in ledger.guests[machine] if problem.is_daemon[each])
    hopeless = not others_guard and fixed + weight_of.get(workload, 0) > rule.ceiling
    count, names = ledger.count(row.tally, machine), _names(ledger, holders)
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


def _need(ledger: Ledger, machine: int, row: AffinityRow) -> Verdict:
    problem, candidate = ledger.problem, ledger.candidates[machine]
    scope = problem.tallies.all[row.own].scope
    near = [candidate] if scope.per_machine else scope.of_candidate == scope.of_candidate[candidate]
    could_come = any((problem.access[problem.profile[each], near] != BARRED).any() for each in row.rule.partners)
    where = _where(ledger, row.own, machine) if ledger.bucket(row.own, machine) >= 0 else "this machine"
    reason = f"{where} has no replica of {row.rule.what}" + ("" if could_come else ", and cannot host one")
    return Verdict(
        rule=row.rule.source.rule, reason=reason, retry=_retry(not could_come), wanted=row.rule.what, actual="none"
    )


def _balance(ledger: Ledger, machine: int, row: SpreadRow) -> Verdict:
    rule = row.rule
    counts, domains = ledger.domain_counts(row)
    here = ledger.count(row.tally, machine)
    emptiest = min(counts.values()) if len(counts) == domains else 0
    wanted = spread_terms(rule)
    actual = f"{here} here and {emptiest} in the emptiest of {domains}"
    owner = ledger.problem.workloads[rule.workload].name
    return Verdict(
        rule=rule.source.rule,
        reason=f"one more in {_where(ledger, row.tally, machine)} would put the spread of {owner} over {rule.over} "
        f"({wanted}) out of reach: it has {actual}",
        retry=_retry(rule.max_per_domain == 0 or rule.min_domains > domains),
        wanted=wanted,
        actual=actual,
        held_by=_names(ledger, (each for each in rule.members if ledger.totals[each])),
    )


def _portion(ledger: Ledger, workload: int, machine: int, row: ShareLimitRow) -> Verdict:
    total = max(int(ledger.problem.low[workload]), ledger.totals[workload] + 1)
    most, count = math.floor(row.rule.share * total), ledger.count(row.tally, machine)
    return Verdict(
        rule=row.rule.source.rule,
        reason=f"at most {most} of {total} replicas may be on machines with {row.rule.test.describe()}; it has {count}",
        retry=_retry(row.rule.share * int(ledger.problem.high[workload]) < 1),
        wanted=f"at most {most}",
        actual=str(count + 1),
        held_by=_names(ledger, [workload] if count else []),
    )


def verdict(ledger: Ledger, workload: int, machine: int, blocker: Blocker) -> Verdict:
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
            return _need(ledger, machine, blocker)
        case SpreadRow():
            return _balance(ledger, machine, blocker)
        case ShareLimitRow():
            return _portion(ledger, workload, machine, blocker)


def verdicts(ledger: Ledger, workload: int, machine: int, *, staying: bool = False) -> tuple[Verdict, ...]:
    """Return every rule that blocks one more replica on this machine."""
    blockers = ledger.blockers(workload, machine, staying=staying)
    return tuple(verdict(ledger, workload, machine, blocker) for blocker in blockers)
