"""How far each topology spread is from even, in a whole layout."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.counts import Counts, expand, sum_by
from fleetplan.problem.layout import Layout
from fleetplan.problem.masks import number_values
from fleetplan.problem.primitives import UNLIMITED, Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE, SpreadRow


class SpreadTable(NamedTuple):
    """`Tallies.spreads` by column. A limit that a spread does not set is UNLIMITED.

    Attributes:
        group: Spreads with the same domains share one.
        examples: One spread of each group.
    """

    workload: Ints
    tally: Ints
    max_skew: Ints
    max_per_domain: Ints
    min_domains: Ints
    soft: Bools
    group: Ints
    examples: list[SpreadRow]


def _column(values: Iterable[int | None]) -> Ints:
    return np.array([UNLIMITED if value is None else value for value in values], dtype=np.int64)


@per_object
def spread_table(problem: Problem) -> SpreadTable:
    """Return a problem's topology spreads as arrays."""
    rows = problem.tallies.spreads
    _, group = number_values(id(row.domains) for row in rows)
    _, first_of_group = np.unique(group, return_index=True)
    return SpreadTable(
        workload=_column(row.rule.workload for row in rows),
        tally=_column(row.tally for row in rows),
        max_skew=_column(row.rule.max_skew for row in rows),
        max_per_domain=_column(row.rule.max_per_domain for row in rows),
        min_domains=_column(row.rule.min_domains for row in rows),
        soft=np.array([row.rule.weight is not None for row in rows], dtype=np.bool_),
        group=group,
        examples=[rows[first] for first in first_of_group],
    )


def domains_among(problem: Problem, row: SpreadRow, candidates: Ints) -> Ints:
    """Return the buckets that are a spread's domains, or over `machine` would be if all were on.

    Args:
        problem: The problem.
        row: The spread.
        candidates: The candidate of each machine.
    """
    if problem.tallies.all[row.tally].scope.per_machine:
        return np.flatnonzero(row.eligible[candidates])
    return row.domains


def _replicas_in_no_domain(problem: Problem, layout: Layout) -> Ints:
    """Return, by soft spread, its workload's replicas on machines that lack its key. A filter bars a hard one's."""
    table = spread_table(problem)
    found = np.zeros_like(table.tally)
    for group, example in enumerate(table.examples):
        lacks_key = problem.tallies.scope(example.rule.over).of_candidate[layout.candidates] == OUTSIDE
        if lacks_key.any():
            by_workload = problem.totals(layout.workload[lacks_key[layout.machine]])
            in_group = (table.group == group) & table.soft
            found[in_group] = by_workload[table.workload[in_group]]
    return found


def spread_excess(problem: Problem, layout: Layout, counts: Counts) -> Ints:
    """Return, by row of `Tallies.spreads`, how far a layout is from keeping it.

    Args:
        problem: The problem.
        layout: Any layout.
        counts: That layout's tallies.
    """
    table = spread_table(problem)
    spreads = len(table.tally)
    is_domain = np.zeros((len(table.examples), counts.width), dtype=np.bool_)
    for group, example in enumerate(table.examples):
        is_domain[group, domains_among(problem, example, layout.candidates)] = True
        if example.rule.over == "machine":
            is_domain[group, np.flatnonzero(~layout.on)] = False

    # One entry for each spread and each bucket that holds something.
    spread, entry = expand(counts.starts, table.tally)
    overfull = sum_by(spread, np.maximum(0, counts.count[entry] - table.max_per_domain[spread]), spreads)
    domains_short = np.maximum(0, table.min_domains - np.bincount(spread, minlength=spreads))

    inside = is_domain[table.group[spread], counts.bucket[entry]]
    spread, count = spread[inside], counts.count[entry[inside]]

    occupied = np.bincount(spread, minlength=spreads)
    fullest = np.zeros(spreads, dtype=np.int64)
    np.maximum.at(fullest, spread, count)
    has_empty_domain = occupied < is_domain.sum(axis=1)[table.group]
    emptiest = np.where(has_empty_domain, 0, fullest)
    np.minimum.at(emptiest, spread, count)

    skewed = np.maximum(0, fullest - emptiest - table.max_skew)
    excess: Ints = overfull + domains_short + skewed + _replicas_in_no_domain(problem, layout)
    return excess
