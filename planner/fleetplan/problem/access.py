"""Which candidates each workload may use, with one row for all the workloads whose filters agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleetplan.problem.immutable import read_only
from fleetplan.problem.masks import Masks
from fleetplan.problem.primitives import Filter, Ints, MachineTest

# What a candidate is to a workload: closed, closed to new starts, or open.
BARRED, STAY_ONLY, OPEN = 0, 1, 2


class AccessTable(NamedTuple):
    """`rows[profile[workload], candidate]` is BARRED, STAY_ONLY or OPEN."""

    profile: Ints
    rows: NDArray[np.uint8]


def _row(filters: Sequence[Filter], masks: Masks) -> bytes:
    may_stay = masks.passing(*(rule.test for rule in filters if not rule.starts_only))
    may_start = masks.passing(*(rule.test for rule in filters))
    row = np.full(len(may_stay), BARRED, dtype=np.uint8)
    row[may_stay] = STAY_ONLY
    row[may_start] = OPEN
    return row.tobytes()


def access_table(filters: Sequence[Sequence[Filter]], masks: Masks) -> AccessTable:
    """Put each distinct set of filters to the candidates, once.

    Args:
        filters: Those of each workload.
        masks: The candidates' answers.
    """
    profile_of_row: dict[bytes, int] = {}
    profile_of_tests: dict[tuple[tuple[MachineTest, bool], ...], int] = {}
    profiles = []
    for own in filters:
        tests = tuple((rule.test, rule.starts_only) for rule in own)
        if (profile := profile_of_tests.get(tests)) is None:
            profile = profile_of_tests[tests] = profile_of_row.setdefault(_row(own, masks), len(profile_of_row))
        profiles.append(profile)
    rows = np.frombuffer(b"".join(profile_of_row), dtype=np.uint8).reshape(len(profile_of_row), len(masks.passing()))
    return AccessTable(read_only(np.array(profiles, dtype=np.int64)), rows)
