"""Every tally's count in every bucket of a placement, worked out at once."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import OUTSIDE


def int_rows(rows: Sequence[Sequence[int]], width: int) -> Ints:
    """Return rows as a matrix, which keeps its width even if there are none."""
    return np.array(rows, dtype=np.int64).reshape(len(rows), width)


def starts_of(lengths: Sequence[int] | Ints) -> Ints:
    """Return where each run begins when runs of these lengths are laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def expand(starts: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """List every position of the chosen runs. Return the index into `runs` of each, and the position itself."""
    lengths = starts[runs + 1] - starts[runs]
    owner = np.repeat(np.arange(len(runs)), lengths)
    return owner, np.arange(len(owner)) + (starts[runs] - starts_of(lengths)[:-1])[owner]


def sum_by(groups: Ints, amounts: Ints, size: int) -> Ints:
    """Add up amounts, or rows of amounts, by group, in whole numbers."""
    totals = np.zeros((size, *amounts.shape[1:]), dtype=np.int64)
    # numpy is several times quicker at this a column at a time.
    for column in np.ndindex(amounts.shape[1:]):
        np.add.at(totals[:, *column], groups, amounts[:, *column])
    return totals


def split_by(groups: Ints, values: Ints) -> Iterator[tuple[int, Ints]]:
    """Yield each group that has any values, in ascending order, with those values in their own order."""
    ordered = values[np.argsort(groups, kind="stable")]
    starts = starts_of(np.bincount(groups)).tolist()
    for group, (start, end) in enumerate(pairwise(starts)):
        if start < end:
            yield group, ordered[start:end]


def lookup(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """Return the value of each wanted key among the sorted `keys`, or 0."""
    if not len(keys):
        return np.zeros_like(wanted)
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], 0)


class Membership(NamedTuple):
    """`Tallies.counting`, flat: workload `w` owns positions `starts[w]` to `starts[w + 1]`."""

    starts: Ints
    tally: Ints
    weight: Ints
    scope_of_tally: Ints


@per_object
def membership(problem: Problem) -> Membership:
    """Return which tallies count each workload."""
    tallies = problem.tallies
    flat = int_rows([pair for pairs in tallies.counting for pair in pairs], 2)
    scopes = np.array([tally.scope.index for tally in tallies.all], dtype=np.int64)
    return Membership(
        starts_of([len(pairs) for pairs in tallies.counting]), flat[:, 0].copy(), flat[:, 1].copy(), scopes
    )


class Counts:
    """The nonzero counts, sorted by tally and bucket. Tally `t` owns positions `starts[t]` to `starts[t + 1]`."""

    def __init__(self, problem: Problem, candidates: Ints, workload: Ints, machines: Ints) -> None:
        scopes, members = problem.tallies.scopes, membership(problem)
        # For each scope, each machine's bucket.
        self.buckets = np.array([scope.buckets(candidates) for scope in scopes], dtype=np.int64).reshape(
            len(scopes), len(candidates)
        )
        self.width = max(len(candidates), len(problem.candidates)) + 1
        replica, at = expand(members.starts, workload)
        bucket = self.buckets[members.scope_of_tally[members.tally[at]], machines[replica]]
        at, bucket = at[bucket != OUTSIDE], bucket[bucket != OUTSIDE]
        self._keys, group = np.unique(members.tally[at] * self.width + bucket, return_inverse=True)
        self.count = sum_by(group, members.weight[at], len(self._keys))
        self.bucket = self._keys % self.width
        self.starts = np.searchsorted(self._keys, np.arange(len(members.scope_of_tally) + 1) * self.width)

    def at(self, tallies: Ints, buckets: Ints) -> Ints:
        """Return the count of each tally in the bucket that is paired with it."""
        return lookup(self._keys, self.count, tallies * self.width + buckets)

    def of(self, tally: int) -> dict[int, int]:
        """Return one tally's nonzero counts, by bucket."""
        span = slice(self.starts[tally], self.starts[tally + 1])
        return dict(zip(self.bucket[span].tolist(), self.count[span].tolist(), strict=True))
