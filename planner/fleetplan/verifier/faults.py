"""What the verifier finds, and which of it a job may leave as it was."""

from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import NamedTuple


class Fault(NamedTuple):
    """One broken rule.

    Attributes:
        rule: The rule's name.
        message: What breaks it.
        workload: The workload whose rule it is, if any.
        subject: Where it is broken, so that it can be found again in another state. None if it can never stand.
        excess: By how much.
    """

    rule: str
    message: str
    workload: str | None = None
    subject: Hashable = None
    excess: int | Fraction = 1

    @property
    def key(self) -> Hashable:
        return self.rule, self.workload, self.subject


class Standing:
    """The faults of a fleet as it stands."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self._excess: dict[Hashable, int | Fraction] = {}
        for fault in faults:
            if fault.subject is not None:
                self._excess[fault.key] = max(fault.excess, self._excess.get(fault.key, 0))

    def covers(self, fault: Fault) -> bool:
        """Whether a fault was there before, and has got no worse."""
        return fault.key in self._excess and fault.excess <= self._excess[fault.key]
