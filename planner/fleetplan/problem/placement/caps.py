"""How many replicas of one workload the limits let a machine or a domain hold, were it otherwise empty."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.immutable import read_only
from fleetplan.problem.primitives import Ints, Limit, Source, is_among
from fleetplan.problem.problem import Problem


class Cap(NamedTuple):
    """The most replicas of a workload in one domain, and the rule that says so."""

    replicas: int
    source: Source


def _capped_by(limit: Limit) -> Iterable[tuple[int, int]]:
    """Return the members that a limit binds even where they are alone, each with its weight."""
    if limit.guard is not None and limit.weights is None:
        return [(limit.guard, 1)] if is_among(limit.guard, limit.members) else []
    return [(each, weight) for each, weight in limit.weighted_members() if weight and limit.guard in (None, each)]


def domain_caps(problem: Problem, over: str | None) -> dict[int, Cap]:
    """Return the tightest cap of each workload that has one.

    Args:
        problem: The problem.
        over: The domain key whose limits are read; None for those on the whole fleet.
    """
    caps: dict[int, Cap] = {}
    for limit in problem.all(Limit):
        if limit.over != over or limit.exempt:
            continue
        for member, weight in _capped_by(limit):
            cap = Cap(limit.ceiling // weight, limit.source)
            caps[member] = min(cap, caps.get(member, cap), key=attrgetter("replicas"))
    return caps


@per_object
def machine_caps(problem: Problem) -> Ints:
    """Return the most replicas of each workload that one machine may hold."""
    most = np.where(problem.is_daemon, 1, problem.high)
    for over in ("machine", None):
        for workload, cap in domain_caps(problem, over).items():
            most[workload] = min(most[workload], cap.replicas)
    return read_only(most)
