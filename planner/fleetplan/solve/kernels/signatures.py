"""The one signature with which each kernel is called."""

from typing import Any

import numpy as np
from numba import typeof

from fleetplan.solve.kernels.board import Board
from fleetplan.solve.kernels.deal import deal, seat
from fleetplan.solve.kernels.knapsack import Sack, find_load, prove_load
from fleetplan.solve.kernels.walk import walk

_INTS, _FLOATS = np.zeros(1, dtype=np.int64), np.zeros(1)
_TABLES = {"items", "kinds", "machines", "rules", "tallies", "buckets", "demand", "free"}
_FIELDS: dict[str, Any] = (
    {name: _INTS[None] if name in _TABLES else _INTS for name in Board._fields}
    | dict.fromkeys(("rule_numbers", "penalty", "misses", "goals"), _FLOATS[None])
    | dict.fromkeys(("scale", "worth", "tuning"), _FLOATS)
    | {"access": np.zeros((1, 1), dtype=np.uint8)}
)
_BOARD = Board(**_FIELDS)
_SACK = Sack(_FLOATS, _INTS, _INTS[None], _INTS, _INTS, _INTS, _INTS[None], _INTS[None], _INTS, _INTS, _FLOATS, _INTS)
EXAMPLES: dict[Any, tuple[object, ...]] = {
    seat: (_BOARD,),
    deal: (_BOARD, _INTS[None], _INTS[None], _INTS, 0, False),
    walk: (_BOARD, _INTS[None], _INTS, 0, False),
    find_load: (_SACK, _INTS, _INTS, 0),
    prove_load: (_SACK, _INTS, _FLOATS, _FLOATS, 0.0, 0.0, 0),
}


def load_kernels() -> None:
    """Load each kernel from the cache, compiling it if it is not there."""
    for kernel, arguments in EXAMPLES.items():
        kernel.compile(tuple(map(typeof, arguments)))
