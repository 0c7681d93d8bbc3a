"""What every goal provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import ClassVar

from fleetplan.problem.cost_model import Term
from fleetplan.problem.goals.measurement import Measurement
from fleetplan.problem.goals.models import IntegerModel, IntegerTerms, LinearModel
from fleetplan.problem.goals.search_terms import SearchTerms
from fleetplan.problem.primitives import Bools, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import Staying
from fleetplan_models.goals import Goal as GoalName

# The share by which a sum in floating point may be off.
_ROUNDING = 1e-9


class Goal(ABC):
    """One measure of a layout, stated once for every engine.

    Only `value` gives the figure that users see. All else speaks of the goal's objective, which is `sign` times that
    figure, so that lower is always better. A goal must give the abstract methods. The others only sharpen the search.

    Attributes:
        name: What users call it.
        sign: 1 if a low value is wanted, and -1 if a high one is.
        follows_machines: Whether it depends only on which machines are in use. Then give `value_of_machines`.
        counts_idle_machines: Whether, in that case, a machine that is on but hosts only daemons counts too.
        in_relaxation: Whether the linear relaxation can bound it. Then give `linear_term`.
        suits_columns: Whether it is blind to which replica is where, so that column generation can lower it.
        counts_displaced: Whether it grows with each running replica that leaves. Then give `most_displaced` and
            `bound_if_displaced`.
        tie_break: Whether little is left to gain in it once the goals before it are settled.
        safeguard: Whether it ranks first unasked, and is mostly at its bound. The next rank is what the user is after.
    """

    name: ClassVar[GoalName]
    sign: ClassVar[int] = 1
    follows_machines: ClassVar[bool] = False
    counts_idle_machines: ClassVar[bool] = False
    in_relaxation: ClassVar[bool] = False
    suits_columns: ClassVar[bool] = False
    counts_displaced: ClassVar[bool] = False
    tie_break: ClassVar[bool] = False
    safeguard: ClassVar[bool] = False

    @abstractmethod
    def value(self, measured: Measurement) -> Fraction:
        """Return the goal's exact value in a layout."""

    @abstractmethod
    def simple_bound(self, problem: Problem, staying: Staying) -> Fraction:
        """Return a lower bound that needs no solver, on the layouts in which these replicas stay."""

    @abstractmethod
    def integer_terms(self, model: IntegerModel) -> IntegerTerms:
        """Return the objective in an exact model, adding the variables and constraints that it needs."""

    @abstractmethod
    def search_terms(self, problem: Problem) -> SearchTerms:
        """Return the objective as costs that the local search can follow."""

    def can_vary(self, problem: Problem) -> bool:
        """Return False if it is plain that all layouts tie."""
        return True

    def unit(self, problem: Problem) -> Fraction | None:
        """Return an amount of which every value is a whole multiple, if there is one."""
        return None

    def typical_cost(self, problem: Problem) -> float:
        """Return about what one replica in the wrong place adds."""
        return 1.0

    def linear_term(self, model: LinearModel) -> Term:
        """Return a term of the relaxation that, minimised, is at most the objective."""
        raise NotImplementedError

    def value_of_machines(self, problem: Problem, candidates: Ints) -> Fraction:
        """Return the objective when one machine of each of these candidates is in use."""
        raise NotImplementedError

    def bound_if_displaced(self, problem: Problem, displaced: int) -> Fraction:
        """Return a lower bound on the layouts that displace at least this many running replicas."""
        raise NotImplementedError

    def bound_if_billed(self, problem: Problem, least_bill: Fraction) -> Fraction | None:
        """Return a lower bound on the layouts whose hourly bill is at least this, if that implies one."""
        return None

    def candidate_merits(self, problem: Problem) -> Sequence[Ints]:
        """Return figures by candidate, besides room and price, in which more is never worse for this goal."""
        return ()

    def candidate_traits(self, problem: Problem) -> Sequence[Bools | Ints]:
        """Return figures by candidate in which two offers must agree if one is to stand in for the other."""
        return ()

    def gains_from_idle_machines(self, problem: Problem) -> bool:
        """Return whether it may be lower with a machine on that hosts only daemons."""
        return False

    # What a ceiling of `most` on the objective implies.

    def hold_exactly(self, model: IntegerModel, most: Fraction, *, strictly: bool) -> bool:
        """Add the ceiling to a model, if `integer_terms` are too coarse to carry it. Return whether it was added."""
        return False

    def most_displaced(self, problem: Problem, most: Fraction) -> int | None:
        """Return how many running replicas may leave their machines, if that is limited."""
        return None

    def required_candidates(self, problem: Problem, most: Fraction) -> Mapping[int, Sequence[Bools]]:
        """Return, by workload, sets of candidates that each of its replicas must be within."""
        return {}

    def required_domains(self, problem: Problem, most: Fraction) -> Mapping[str, Ints]:
        """Return, by domain key, the fewest domains that each workload must be in."""
        return {}

    def kept_in_place(self, problem: Problem, most: Fraction) -> Bools | None:
        """Return the workloads that can afford no move but those that are forced."""
        return None

    def room_caps(self, problem: Problem, most: Fraction) -> Mapping[str, Ints]:
        """Return, by resource, the most that replicas may take of it on each candidate. UNLIMITED is no cap."""
        return {}

    def most_bought(self, problem: Problem, most: Fraction, offers: Ints, wanted: Ints) -> Ints:
        """Return how many machines of each offer can be bought, and no more than `wanted`."""
        return wanted


def mean_cost(costs: Sequence[float]) -> float:
    """Return the mean of the costs above 0, or 1 if there is none."""
    positive = [cost for cost in costs if cost > 0]
    return sum(positive) / len(positive) if positive else 1.0


def safely_below(amount: float, less: float) -> Fraction:
    """Return `amount - less`, lowered past the rounding errors of both, and no lower than 0."""
    return Fraction(max(0.0, float(amount - less - _ROUNDING * (amount + less))))
