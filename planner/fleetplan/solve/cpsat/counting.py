"""The rules that count replicas, as CP-SAT constraints."""

from collections.abc import Mapping
from fractions import Fraction

from ortools.sat.python.cp_model import CpModel

from fleetplan.problem.goals.models import Amount
from fleetplan.problem.tallies import AffinityRow, GangRow, LimitRow, ShareLimitRow, SoftSeparationRow, SpreadRow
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


def require_gang(tallies: TallyTerms, row: GangRow) -> None:
    """Keep a tally to one bucket."""
    occupied = total(tallies.present(row.tally, bucket) for bucket in tallies.reached(row.tally))
    _excess_over(tallies.model, occupied, 1, soft=False)


def crowded_in_domains(tallies: TallyTerms, row: SoftSeparationRow) -> Amount:
    """Return no less than the replicas that a soft separation finds in crowded domains."""
    model, ceiling, parts = tallies.model, row.rule.ceiling, []
    for bucket in tallies.reached(row.own):
        own, others = tallies.count(row.own, bucket), tallies.count(row.others, bucket)
        if others.least > ceiling:
            parts.append(own)
        elif others.most > ceiling:
            is_crowded, crowded = new_amount(model, 1), new_amount(model, own.most)
            model.add(others.term <= ceiling + (others.most - ceiling) * is_crowded.term)
            model.add(own.term <= crowded.term + own.most * (1 - is_crowded.term))
            parts.append(crowded)
    return total(parts)


def simplest_share(share: Fraction, most: int) -> Fraction:
    """Return the largest fraction at or below a share whose denominator is at most `most`.

    The two round down alike for every count up to `most`.
    """
    nearest = share.limit_denominator(most)
    if nearest <= share:
        return nearest
    # Neighbours a/b < p/q in a Farey sequence have p*b - q*a = 1, with b as large as the sequence allows.
    numerator, denominator = nearest.as_integer_ratio()
    below = most - (most - pow(numerator, -1, denominator)) % denominator
    return Fraction((numerator * below - 1) // denominator, below)


def require_share_limit(tallies: TallyTerms, row: ShareLimitRow, replicas: Amount) -> None:
    """Keep a tally within its share of a workload's `replicas`."""
    share = simplest_share(row.rule.share, max(1, replicas.most))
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
