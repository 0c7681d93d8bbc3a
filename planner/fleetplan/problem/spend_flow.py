"""Which spend commitment pays for which machines, as a maximum flow."""

from collections import deque
from collections.abc import Mapping
from fractions import Fraction
from itertools import pairwise

# The spend commitments that may cover some machines, by position. Machines with the same ones are billed together.
SpendPool = tuple[int, ...]


class SpendFlow:
    """Augmenting paths from commitments to pools. One that is applied later may shift an earlier one, never shrink it.

    Attributes:
        owed: By pool, the list prices that are not covered.
        covered: By commitment and pool, those that are.
    """

    def __init__(self, commitments: int, owed: Mapping[SpendPool, Fraction]) -> None:
        self.owed = dict(owed)
        self.covered: list[dict[SpendPool, Fraction]] = [
            {pool: Fraction(0) for pool in owed if commitment in pool} for commitment in range(commitments)
        ]

    def apply(self, commitment: int, cover: Fraction) -> Fraction:
        """Let a commitment pay for up to this much more at list price, and return how much it did."""
        left = cover
        while left and (path := self._path(commitment)):
            # Each commitment on the path moves from the pool before its own to its own.
            shifted = [(mover, vacated) for (_, vacated), (mover, _) in pairwise(path)]
            last_pool = path[-1][1]
            amount = min(left, self.owed[last_pool], *(self.covered[mover][pool] for mover, pool in shifted))
            for mover, pool in path:
                self.covered[mover][pool] += amount
            for mover, pool in shifted:
                self.covered[mover][pool] -= amount
            self.owed[last_pool] -= amount
            left -= amount
        return cover - left

    def _path(self, start: int) -> list[tuple[int, SpendPool]] | None:
        """Return the shortest chain of commitments and pools that ends in a pool with something owed."""
        waiting: deque[tuple[int, list[tuple[int, SpendPool]]]] = deque([(start, [])])
        seen = {start}
        while waiting:
            commitment, before = waiting.popleft()
            for pool in self.covered[commitment]:
                path = [*before, (commitment, pool)]
                if self.owed[pool]:
                    return path
                movable = [other for other in pool if other not in seen and self.covered[other][pool]]
                seen.update(movable)
                waiting.extend((other, path) for other in movable)
        return None
