"""Primitives that choose machines by what they are, and the tests that they choose by."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable
from fractions import Fraction
from typing import Any, NamedTuple

from fleetplan.problem.primitives.source import Source
from fleetplan_models.resolved import ResolvedMachine


class Mismatch(NamedTuple):
    """Why a machine fails a test: as a clause, and as the two things that differ."""

    reason: str
    wanted: str
    actual: str


class MachineTest(ABC):
    """A question about what a machine is. Equal tests are equal values, so each is put once per distinct answer."""

    @property
    @abstractmethod
    def view(self) -> Hashable:
        """Name what `read` looks at. Tests with one view read the same thing."""

    @abstractmethod
    def read(self, machine: ResolvedMachine) -> Hashable:
        """Return all that the test needs to know of a machine."""

    @abstractmethod
    def mismatch(self, seen: Any) -> Mismatch | None:
        """Say why a reading fails, or return None if it passes."""

    @abstractmethod
    def describe(self) -> str:
        """Say in a few words what it asks."""

    @property
    def accepted(self) -> Collection[Hashable] | None:
        """List every reading that passes, where that spares testing each machine's name."""
        return None

    def check(self, machine: ResolvedMachine) -> Mismatch | None:
        """Say why a machine fails, or return None if it passes."""
        return self.mismatch(self.read(machine))


class Filter(NamedTuple):
    """The workload runs only on machines that pass. With `starts_only`, what already runs elsewhere may stay."""

    source: Source
    workload: int
    test: MachineTest
    starts_only: bool = False


class ShareLimit(NamedTuple):
    """At the end, at most `share` of the workload's replicas, rounded down, are on machines that pass."""

    source: Source
    workload: int
    test: MachineTest
    share: Fraction


class MachinePreference(NamedTuple):
    """Each replica on a machine that fails one of the tests costs `weight`."""

    source: Source
    workload: int
    tests: tuple[MachineTest, ...]
    weight: Fraction


class Daemon(NamedTuple):
    """The workload runs once on each machine that is on and passes `eligible`."""

    source: Source
    workload: int
    eligible: tuple[Filter, ...]
