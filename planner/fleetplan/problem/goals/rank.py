"""A rank as data: which goals it adds up, and with what weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from fleetplan_models.goals import Goal as GoalName

Weights = Mapping[GoalName, int | Decimal | Fraction]


@dataclass(frozen=True)
class Rank:
    """One place in the order of goals: a sum of goals under positive weights."""

    weights: tuple[tuple[GoalName, Fraction], ...]

    def __post_init__(self) -> None:
        if not self.weights or any(weight <= 0 for _, weight in self.weights):
            raise ValueError("a rank needs at least one goal, and every weight must be above 0")

    @classmethod
    def of(cls, written: "WrittenRank") -> "Rank":
        """Return the rank that is written as one goal's name, or as weights by name.

        Args:
            written: A name, a mapping of names to weights, or a rank, which is returned as it is.
        """
        if isinstance(written, Rank):
            return written
        if isinstance(written, str):
            return cls(((written, Fraction(1)),))
        return cls(tuple((name, Fraction(weight)) for name, weight in written.items()))

    @property
    def goals(self) -> tuple[GoalName, ...]:
        return tuple(name for name, _ in self.weights)

    def __str__(self) -> str:
        return "+".join(name if weight == 1 else f"{float(weight):g}*{name}" for name, weight in self.weights)


WrittenRank = GoalName | Weights | Rank
