"""Primitives about a whole plan: how many replicas and machines it ends with, and what it may move or cost."""

from fractions import Fraction
from typing import Literal, NamedTuple

from fleetplan.problem.primitives.arrays import Ints
from fleetplan.problem.primitives.source import Source


class Minimum(NamedTuple):
    """At the end, the workload has at least this many replicas."""

    source: Source
    workload: int
    replicas: int


class Pin(NamedTuple):
    """The workload adds nothing to `moves`."""

    source: Source
    workload: int


class Keep(NamedTuple):
    """This declared machine is not released, even when it is empty."""

    source: Source
    machine: int


class PurchaseLimit(NamedTuple):
    """At most `ceiling` machines are bought from these candidates, which are offers."""

    source: Source
    candidates: tuple[int, ...]
    ceiling: int


class PoolLimit(NamedTuple):
    """The sizes of a pool's machines that are on at the end add up to at most `ceiling`.

    Its `candidates`, declared machines and offers alike, ascend. With no `resource`, each size is 1.
    """

    source: Source
    pool: str
    resource: str | None
    candidates: Ints
    sizes: Ints
    ceiling: int


class PoolMinimum(NamedTuple):
    """At the end, at least this many machines of a pool's candidates are on, even if they are empty."""

    source: Source
    pool: str
    candidates: Ints
    machines: int


class Ceiling(NamedTuple):
    """A goal's value is at most `most`."""

    source: Source
    goal: Literal["cost", "moves"]
    most: Fraction
