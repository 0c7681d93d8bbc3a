"""How far each balance is from even, in a whole placement."""

from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import Counts, expand, int_rows, sum_by
from fleetplan.problem.layout import Layout
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE, SpreadRow


class SpreadTable(NamedTuple):
    """`Tallies.balances` by column. Balances with the same domains share a group, and `examples` has one of each."""

    workload: Ints
    tally: Ints
    max_skew: Ints
    max_per_domain: Ints
    min_domains: Ints
    soft: Bools
    group: Ints
    examples: list[SpreadRow]


@per_object
def spread_table(problem: Problem) -> SpreadTable:
    rows = problem.tallies.spreads
    columns = int_rows(
        [
            (
                rule.workload,
                tally,
                UNLIMITED if rule.max_skew is None else rule.max_skew,
                UNLIMITED if rule.max_per_domain is None else rule.max_per_domain,
                rule.min_domains,
                rule.weight is not None,
            )
            for rule, tally, _, _ in rows
        ],
        6,
    ).T
    _, group = number_values(id(row.domains) for row in rows)
    examples = [rows[first] for first in np.unique(group, return_index=True)[1]]
    workload, tally, max_skew, max_per_domain, min_domains, soft = columns
    return SpreadTable(workload, tally, max_skew, max_per_domain, min_domains, soft > 0, group, examples)


def domains_among(problem: Problem, row: SpreadRow, candidates: Ints) -> Ints:
    """Return the buckets that are a balance's domains, given the candidate of each machine."""
    return np.flatnonzero(row.eligible[candidates]) if problem.tallies.all[row.tally].scope.per_machine else row.domains


def spread_excess(problem: Problem, layout: Layout, counts: Counts) -> Ints:
    table = spread_table(problem)
    size = len(table.tally)
    is_domain = np.zeros((len(table.examples), counts.width), dtype=np.bool_)
    homeless = np.zeros(size, dtype=np.int64)
    for group, example in enumerate(table.examples):
        is_domain[group, domains_among(problem, example, layout.candidates)] = True
        lacking = problem.tallies.scope(example.rule.over).of_candidate[layout.candidates] == OUTSIDE
        if lacking.any():
            strays = problem.totals(layout.workload[lacking[layout.machine]])
            homeless += np.where(table.group == group, strays[table.workload], 0)
    row, at = expand(counts.starts, table.tally)
    inside = is_domain[table.group[row], counts.bucket[at]]
    row, count = row[inside], counts.count[at[inside]]
    occupied = np.bincount(row, minlength=size)
    fullest = np.zeros(size, dtype=np.int64)
    np.maximum.at(fullest, row, count)
    emptiest = np.where(occupied == is_domain.sum(axis=1)[table.group], fullest, 0)
    np.minimum.at(emptiest, row, count)
    excess: Ints = (
        sum_by(row, np.maximum(0, count - table.max_per_domain[row]), size)
        + np.maximum(0, table.min_domains - occupied)
        + np.maximum(0, fullest - emptiest - table.max_skew)
        + homeless
    )
    return excess
