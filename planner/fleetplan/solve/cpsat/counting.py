"""Limits, needs, balances and portions as CP-SAT constraints."""

import math
from fractions import Fraction

from fleetplan.problem.tallies import AffinityRow, LimitRow, ShareLimitRow, SpreadRow
from fleetplan.solve.cpsat.occupancy import Amount, Occupancy, known, new_amount, total


def require_limit(state: Occupancy, row: LimitRow) -> None:
    ceiling = row.rule.ceiling
    for bucket in state.reached(row.tally if row.guard is None else row.guard):
        count = state.count(row.tally, bucket)
        if count.most > ceiling:
            binds = known(1) if row.guard is None else state.present(row.guard, bucket)
            state.model.add(count.term + (count.most - ceiling) * binds.term <= count.most)


def require_need(state: Occupancy, row: AffinityRow) -> None:
    for bucket in state.reached(row.own):
        partners = state.count(row.partners, bucket)
        if not partners.least:
            state.model.add(state.present(row.own, bucket).term <= partners.term)


def require_portion(state: Occupancy, row: ShareLimitRow, replicas: Amount) -> None:
    # The largest share with a small denominator that rounds down alike for every possible count.
    counts = range(max(1, replicas.least), replicas.most + 1)
    share = max((Fraction(math.floor(row.rule.share * count), count) for count in counts), default=Fraction(0))
    state.model.add(share.denominator * state.count(row.tally, 0).term <= share.numerator * replicas.term)


def _beyond(state: Occupancy, amount: Amount, ceiling: int, soft: bool) -> Amount:
    """Return how far an amount is past a ceiling. Unless `soft`, forbid that."""
    if amount.most <= ceiling or (amount.least == amount.most and soft):
        return known(max(0, amount.most - ceiling))
    excess = new_amount(state.model, amount.most - ceiling if soft else 0)
    state.model.add(amount.term <= ceiling + excess.term)
    return excess


def spread_excess(state: Occupancy, row: SpreadRow, domains: dict[int, Amount]) -> Amount:
    """Return a balance's excess, and forbid any if it is hard. `domains` says whether each bucket is one."""
    model, rule, soft = state.model, row.rule, row.rule.weight is not None
    counts = {bucket: state.count(row.tally, bucket) for bucket in domains}
    parts = []
    if rule.max_per_domain is not None:
        parts += [_beyond(state, count, rule.max_per_domain, soft) for count in counts.values()]
    if rule.min_domains:
        occupied = total(state.present(row.tally, bucket) for bucket in domains)
        lacking = Amount(-occupied.term, -occupied.most, -occupied.least)
        parts.append(_beyond(state, lacking, -rule.min_domains, soft))
    highest = max((count.most for count in counts.values()), default=0)
    if rule.max_skew is not None and highest > rule.max_skew:
        fullest, emptiest = new_amount(model, highest), new_amount(model, highest)
        for bucket, count in counts.items():
            model.add(count.term <= fullest.term)
            model.add(count.term + highest * (1 - domains[bucket].term) >= emptiest.term)
        parts.append(_beyond(state, Amount(fullest.term - emptiest.term, 0, highest), rule.max_skew, soft))
    return total(parts)
