"""Limits, affinities, share limits and topology spreads as CP-SAT constraints."""

import math
from collections.abc import Mapping
from fractions import Fraction

from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.goals.models import Amount
from fleetplan.problem.tallies import AffinityRow, LimitRow, ShareLimitRow, SpreadRow
from fleetplan.solve.cpsat.amounts import ONE, ZERO, excess, new_amount, total
from fleetplan.solve.cpsat.tallies import TallyTerms


def require_limit(tallies: TallyTerms, row: LimitRow) -> None:
    """Keep a tally within its ceiling, in each bucket that holds the limit's guard if it has one."""
    ceiling = row.rule.ceiling
    for bucket in tallies.reached(row.tally if row.guard is None else row.guard):
        count = tallies.count(row.tally, bucket)
        if count.most > ceiling:
            binds = ONE if row.guard is None else tallies.present(row.guard, bucket)
            tallies.model.add(count.term + (count.most - ceiling) * binds.term <= count.most)


def require_affinity(tallies: TallyTerms, row: AffinityRow) -> None:
    """Give each bucket that holds a workload one of its partners."""
    for bucket in tallies.reached(row.own):
        partners = tallies.count(row.partners, bucket)
        if not partners.least:
            tallies.model.add(tallies.present(row.own, bucket).term <= partners.term)


def require_share_limit(tallies: TallyTerms, row: ShareLimitRow, replicas: Amount) -> None:
    """Keep a tally within its share of a workload's `replicas`."""
    # The largest share with a small denominator that rounds down alike for every possible count.
    counts = range(max(1, replicas.least), replicas.most + 1)
    share = max((Fraction(math.floor(row.rule.share * count), count) for count in counts), default=Fraction(0))
    tallies.model.add(share.denominator * tallies.count(row.tally, 0).term <= share.numerator * replicas.term)


def _excess_over(model: CpModel, amount: Amount, ceiling: int, *, soft: bool) -> Amount:
    """Return how far an amount is past a ceiling. Unless `soft`, forbid that."""
    if soft:
        return excess(model, amount, ceiling)
    if amount.most > ceiling:
        model.add(amount.term <= ceiling)
    return ZERO


def _skew(model: CpModel, counts: Mapping[int, Amount], domains: Mapping[int, Amount], highest: int) -> Amount:
    """Return no less than the fullest domain's count minus the emptiest's."""
    fullest, emptiest = new_amount(model, highest), new_amount(model, highest)
    for bucket, count in counts.items():
        model.add(count.term <= fullest.term)
        model.add(count.term + highest * (1 - domains[bucket].term) >= emptiest.term)
    return Amount(fullest.term - emptiest.term, 0, highest)


def spread_excess(tallies: TallyTerms, row: SpreadRow, domains: Mapping[int, Amount]) -> Amount:
    """Return a topology spread's excess, and forbid any if it is hard.

    Args:
        tallies: The counts.
        row: The spread.
        domains: By bucket: 1 if it is a domain, and else 0.
    """
    model, rule = tallies.model, row.rule
    soft = rule.weight is not None
    counts = {bucket: tallies.count(row.tally, bucket) for bucket in domains}
    reached = tallies.reached(row.tally)
    everywhere = [tallies.count(row.tally, bucket) for bucket in reached]
    parts = []
    if rule.max_per_domain is not None:
        parts += [_excess_over(model, count, rule.max_per_domain, soft=soft) for count in everywhere]
    if rule.min_domains:
        occupied = total(tallies.present(row.tally, bucket) for bucket in reached)
        negated = Amount(-occupied.term, -occupied.most, -occupied.least)
        parts.append(_excess_over(model, negated, -rule.min_domains, soft=soft))
    highest = max((count.most for count in counts.values()), default=0)
    if rule.max_skew is not None and highest > rule.max_skew:
        parts.append(_excess_over(model, _skew(model, counts, domains, highest), rule.max_skew, soft=soft))
    return total(parts)
