"""The arrays that primitives hold."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
# More than all replicas together may ask for, with room to add and subtract in 64 bits.
UNLIMITED = 2**61


def is_among(workload: int, members: Sequence[int]) -> bool:
    """Tell whether a workload is one of some members, which are in ascending order."""
    position = bisect_left(members, workload)
    return position < len(members) and members[position] == workload
