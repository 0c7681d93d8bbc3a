"""How many replicas each soft separation finds in bad company, in a whole layout."""

import numpy as np

from fleetplan.problem.counts import Counts, expand, int_rows, membership, sum_by
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem


def crowded_replicas(problem: Problem, layout: Layout, counts: Counts) -> Ints:
    """Return, by row of `Tallies.soft_separations`, the replicas that are in a crowded domain or in none.

    Args:
        problem: The problem.
        layout: Any layout.
        counts: That layout's tallies.
    """
    rows = problem.tallies.soft_separations
    own, others, ceiling = int_rows([(row.own, row.others, row.rule.ceiling) for row in rows], 3).T
    row, at = expand(counts.starts, own)
    at_ease = counts.at(others[row], counts.bucket[at]) <= ceiling[row]

    members = membership(problem)
    replicas = np.repeat(problem.totals(layout.workload), np.diff(members.starts))
    in_all = sum_by(members.tally, members.weight * replicas, len(problem.tallies.all))
    crowded: Ints = in_all[own] - sum_by(row[at_ease], counts.count[at[at_ease]], len(rows))
    return crowded
