"""Cover a family of mutual exclusions with a few limits, in place of one for each.

Tenants that each avoid all the others make as many limits as there are tenants, and each counts nearly every workload.
Number the tenants in binary. Two tenants differ in some bit, so it is enough that, bit by bit, those with a 0 avoid
those with a 1, and the other way round. That is a biclique cover of logarithmic size, and it forbids exactly the same.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Bools, Ints, Limit

# A smaller family is quick enough as it is.
_LEAST_FAMILY = 16
_MOST_FAMILIES_TRIED = 32


class Exclusion(NamedTuple):
    """Guarded limits, and workloads that each of them counts."""

    rules: Sequence[Limit]
    members: tuple[int, ...]


def _family(counted: Bools, untried: Ints) -> list[int]:
    """Return exclusions that are like the first untried one, no two of which spare the same workload."""
    seed = counted[untried[0]]
    shared = counted[untried][:, seed].sum(axis=1)
    similar = untried[2 * shared > np.maximum(seed.sum(), counted[untried].sum(axis=1))]
    universe: Bools = np.any(counted[similar], axis=0)
    family, spared = [], np.zeros_like(universe)
    for exclusion in similar.tolist():
        spares = universe & ~counted[exclusion]
        if not (spares & spared).any():
            family.append(exclusion)
            spared |= spares
    return family


def _cover(exclusions: Sequence[Exclusion], counted: Bools, family: Sequence[int]) -> Iterator[Exclusion]:
    numbers = np.arange(len(family))
    for bit in range((len(family) - 1).bit_length()):
        for value in (0, 1):
            side = np.array(family)[(numbers >> bit) % 2 == value]
            rules = [rule for exclusion in side.tolist() for rule in exclusions[exclusion].rules]
            yield Exclusion(rules, tuple(np.flatnonzero(counted[side].all(axis=0)).tolist()))


def covered(exclusions: Sequence[Exclusion], workloads: int) -> list[Exclusion]:
    """Return exclusions that forbid the same, with each large family among them replaced by its cover.

    Args:
        exclusions: Limits with a ceiling of 0, all over the same domains.
        workloads: How many the fleet has.
    """
    found = [each for each in exclusions if len(each.members) < _LEAST_FAMILY]
    wide = [each for each in exclusions if len(each.members) >= _LEAST_FAMILY]
    counted = np.zeros((len(wide), workloads), dtype=np.bool_)
    for row, exclusion in enumerate(wide):
        counted[row, list(exclusion.members)] = True
    untried = np.arange(len(wide))
    for _ in range(_MOST_FAMILIES_TRIED):
        if len(untried) < _LEAST_FAMILY:
            break
        family = _family(counted, untried)
        found += _cover(wide, counted, family) if len(family) >= _LEAST_FAMILY else [wide[each] for each in family]
        untried = np.setdiff1d(untried, family)
    return found + [wide[each] for each in untried.tolist()]
