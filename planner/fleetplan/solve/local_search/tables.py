"""A problem's tallies and wishes as the flat tables that the walk reads."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import int_rows, starts_of
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import SpreadRow
from fleetplan.solve.kernels import board as at
from fleetplan.solve.kernels.board import NONE

_ENDLESS = 2**40


class Tables(NamedTuple):
    """The parts of a Board that no choice of machines changes."""

    kinds: Ints
    rules: Ints
    rule_numbers: Floats
    # Each tally's scope, or NONE if it is counted in lanes.
    scopes: Ints
    lists: Ints
    # The balances over machines whose domains must be listed for each set of machines, by rule.
    machine_balances: dict[int, SpreadRow]
    misses: Floats
    # The daemons that some rule counts or that use GPUs. The rest are only a smaller room.
    daemons: list[int]


class _Rule(NamedTuple):
    form: int
    tally: int
    other: int = NONE
    ceiling: int = 0
    soft: float = 0.0
    share: float = 0.0
    balance: SpreadRow | None = None


def _most(problem: Problem, tally: int) -> int:
    """Return the highest count that a tally could reach in one bucket."""
    scope, members, weights = problem.tallies.all[tally]
    daemon = 1 if scope.per_machine else _ENDLESS
    return sum(
        weight * (problem.workloads[each].high or daemon * problem.workloads[each].daemon)
        for each, weight in zip(members, weights, strict=True)
    )


def _balance_rule(problem: Problem, row: SpreadRow) -> _Rule:
    rule, soft = row.rule, float(row.rule.weight or 0)
    ceiling = _ENDLESS if rule.max_per_domain is None else rule.max_per_domain
    # With more machines than replicas the emptiest holds none, so a skew is a plain ceiling.
    some_empty = rule.max_skew is None or _most(problem, row.tally) < len(row.domains)
    if rule.over == "machine" and some_empty and not rule.min_domains:
        return _Rule(
            at.LIMIT, row.tally, NONE, min(ceiling, _ENDLESS if rule.max_skew is None else rule.max_skew), soft
        )
    return _Rule(at.BALANCE, row.tally, NONE, ceiling, soft, balance=row)


def _live_rules(problem: Problem) -> list[_Rule]:
    tallies = problem.tallies
    most = {tally: _most(problem, tally) for tally in {row.tally for row in tallies.limits}}
    rules = [
        _Rule(at.LIMIT, tally, NONE if guard is None else guard, rule.ceiling)
        for rule, tally, guard in tallies.limits
        if most[tally] > rule.ceiling
    ]
    rules += [_Rule(at.NEED, own, partners) for _, own, partners in tallies.affinities]
    rules += [_Rule(at.PORTION, tally, rule.workload, share=float(rule.share)) for rule, tally in tallies.share_limits]
    return rules + [_balance_rule(problem, row) for row in tallies.spreads if row.rule.weight != 0]


def _misses(problem: Problem) -> tuple[Ints, Floats]:
    """Return each workload's row of misses, and the rows: what one replica on each candidate adds to `preferences`."""
    parts: dict[int, list[tuple[int, Fraction]]] = {each: [] for each in problem.preferences}
    granted: dict[int, Bools] = {}
    for each, preferences in problem.preferences.items():
        parts[each] += [(id(mask), weight) for mask, weight in preferences]
        granted |= {id(mask): mask for mask, _ in preferences}
    has_key = {
        key: problem.tallies.scope(key).of_candidate != NONE
        for key in {row.rule.over for row in problem.tallies.spreads}
    }
    granted |= {id(mask): mask for mask in has_key.values()}
    lacking = {key for key, mask in has_key.items() if not mask.all()}
    for rule, *_ in problem.tallies.spreads:
        if rule.weight and rule.over in lacking:
            parts.setdefault(rule.workload, []).append((id(has_key[rule.over]), rule.weight))
    rows: dict[tuple[tuple[int, Fraction], ...], int] = {}
    row_of = np.full(len(problem.workloads) + 1, NONE)
    row_of[list(parts)] = [rows.setdefault(tuple(found), len(rows)) for found in parts.values()]
    misses = [np.sum([float(weight) * ~granted[mask] for mask, weight in row], axis=0) for row in rows]
    return row_of, np.array(misses, dtype=np.float64).reshape(len(rows), len(problem.candidates))


@per_object
def tables(problem: Problem) -> Tables:
    tallies, live = problem.tallies, _live_rules(problem)
    read = [
        (rule.tally, rule.other) if rule.form != at.PORTION and rule.other != NONE else (rule.tally,) for rule in live
    ]
    numbers = {tally: number for number, tally in enumerate(dict.fromkeys(tally for each in read for tally in each))}
    dense = {rule.tally for rule in live if rule.form == at.BALANCE}
    scopes = [
        tallies.all[t].scope.index if t in dense or not tallies.all[t].scope.per_machine else NONE for t in numbers
    ]
    members = [tuple(dict.fromkeys(member for tally in each for member in tallies.all[tally].members)) for each in read]
    rules_of: list[list[int]] = [[] for _ in problem.workloads]
    for index, found in enumerate(members):
        for member in found:
            rules_of[member].append(index)
    counted = [
        [n for tally, weight in pairs if tally in numbers for n in (numbers[tally], weight)]
        for pairs in tallies.counting
    ]
    lists = [entry for runs in (counted, rules_of) for run in runs for entry in run]
    kinds = np.zeros((len(problem.workloads) + 1, at.HAS_SOFT + 1), dtype=np.int64)
    kinds[:, at.FIRST_TALLY] = starts_of([len(run) for run in counted])
    kinds[:, at.FIRST_RULE] = starts_of([len(run) for run in rules_of]) + kinds[-1, at.FIRST_TALLY]
    kinds[:-1, at.PROFILE], kinds[:-1, at.GPU], kinds[:-1, at.LOW] = problem.profile, problem.gpu_need, problem.low
    kinds[:, at.WISH], misses = _misses(problem)
    rows, machine_balances, domain_starts = [], {}, {}
    for index, (rule, found) in enumerate(zip(live, members, strict=True)):
        skew = min_domains = first_domain = domains = 0
        if row := rule.balance:
            skew, min_domains = _ENDLESS if row.rule.max_skew is None else row.rule.max_skew, row.rule.min_domains
            if row.rule.over == "machine":
                machine_balances[index] = row
            elif id(row.domains) not in domain_starts:
                domain_starts[id(row.domains)] = len(lists)
                lists += row.domains.tolist()
            first_domain, domains = domain_starts.get(id(row.domains), 0), len(row.domains)
        other = rule.other if rule.form == at.PORTION else numbers.get(rule.other, NONE)
        local = tallies.all[rule.tally].scope.per_machine and rule.form != at.BALANCE
        head = (rule.form, numbers[rule.tally], other, rule.ceiling, skew, min_domains, first_domain, domains)
        rows.append((*head, local, 0, NONE, len(lists), len(found)))
        lists += found
        if rule.soft:
            kinds[list(found), at.HAS_SOFT] = 1
    return Tables(
        kinds,
        int_rows(rows, at.MEMBERS + 1),
        np.array([(1.0, rule.soft, rule.share) for rule in live], dtype=np.float64).reshape(len(live), 3),
        np.array(scopes, dtype=np.int64),
        np.array(lists, dtype=np.int64),
        machine_balances,
        misses,
        [daemon for daemon in problem.daemons if rules_of[daemon] or problem.gpu_need[daemon]],
    )
