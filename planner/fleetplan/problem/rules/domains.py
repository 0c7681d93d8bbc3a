"""Tests of the domain that a machine is in, for the rules that a job eases."""

from collections.abc import Hashable
from dataclasses import dataclass

from fleetplan.problem.primitives import MachineTest, Mismatch
from fleetplan_models.resolved import ResolvedMachine
from fleetplan_models.words import listed

WHOLE_FLEET = "fleet"


@dataclass(frozen=True)
class _DomainTest(MachineTest):
    """Reads a machine's domain of one key. With no key, all are in the one domain `WHOLE_FLEET`."""

    key: str | None
    domains: frozenset[str]

    @property
    def view(self) -> Hashable:
        return "domain of", self.key

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.domain(self.key) if self.key else WHOLE_FLEET

    @property
    def _in_words(self) -> str:
        return f"{self.key} {listed(sorted(self.domains))}" if self.key else "the fleet"


class OutsideDomains(_DomainTest):
    """The machine is in none of the domains where a rule is broken already."""

    def mismatch(self, seen: str | None) -> Mismatch | None:
        if seen not in self.domains:
            return None
        return Mismatch("the rule is broken there already", "a place where the rule holds", str(seen))

    def describe(self) -> str:
        return f"not in {self._in_words}"


class InsideDomains(_DomainTest):
    """The machine is in one of the domains."""

    def mismatch(self, seen: str | None) -> Mismatch | None:
        if seen in self.domains:
            return None
        return Mismatch(f"it is not in {self._in_words}", self._in_words, seen or "none")

    def describe(self) -> str:
        return f"in {self._in_words}"
