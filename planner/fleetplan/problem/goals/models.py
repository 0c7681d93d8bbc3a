"""What a goal may ask of the CP-SAT model and of the linear relaxation. The engines implement these protocols."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

import numpy as np

from fleetplan.problem.cost_model import MachinesOn, Term
from fleetplan.problem.layout import Layout
from fleetplan.problem.primitives import Bools, Floats, Ints, PoolMinimum
from fleetplan.problem.problem import Problem

# Terms subtract the worth of machines from a sum that is nearly as large, so it is raised past any rounding error.
_ROUNDING_ALLOWANCE = 1 + 1e-8


class Amount(NamedTuple):
    """A whole-number term of a model, and bounds on it."""

    term: Term
    least: int
    most: int


def known(value: int) -> Amount:
    """Return a constant as an amount."""
    return Amount(value, value, value)


class IntegerTerms(NamedTuple):
    """A goal in the integer model. Minimised, `offset` plus the weighted amounts is at most its objective.

    Attributes:
        parts: Weights, and amounts that are never negative.
        offset: What the part of the layout outside the model adds.
        largest_row: The largest sum of coefficients in any constraint that the goal added, if that may be large.
    """

    parts: Sequence[tuple[Fraction, Amount]]
    offset: Fraction = Fraction(0)
    largest_row: int = 0


class IntegerModel(Protocol):
    """An exact model of a region: some machines of a layout, and the replicas that may change on them.

    Attributes:
        problem: The problem that the layout belongs to.
        fixed: The replicas that cannot change, with every machine's candidate and which of the others are on.
        machines: The machines of the region.
        placed: By workload and machine: the replicas that may change, daemons too.
        used: By machine: whether it hosts anything but daemons.
        on: By machine: whether it is on.
        totals: By workload of the region: all its replicas, fixed ones too.
        stays: By workload, machine and devices: the running replicas that stay there.
        fixed_stays: By workload: the fixed replicas that are where they run.
        soft_excess: The weight and the excess of each soft rule that the region can change.
        commit: The count of each reservation. The goal that models the bill sets it.
    """

    problem: Problem
    fixed: Layout
    machines: Ints
    placed: dict[tuple[int, int], Amount]
    used: dict[int, Amount]
    on: dict[int, Amount]
    totals: dict[int, Amount]
    stays: dict[tuple[int, int, int], Amount]
    fixed_stays: Ints
    soft_excess: list[tuple[Fraction, Amount]]
    commit: list[Term] | None

    def variable(self, low: int, high: int) -> Term:
        """Return a new whole-number variable."""

    def require(self, condition: Term) -> object:
        """Add a linear constraint."""

    def weighted(self, parts: Iterable[tuple[int, Amount]]) -> Amount:
        """Add up amounts under weights that are not negative."""

    def any_of(self, amount: Amount) -> Amount:
        """Return 1 where an amount is above 0, and else 0."""

    def excess(self, amount: Amount, ceiling: int) -> Amount:
        """Return no less than how far an amount is above a ceiling. Minimised, it is just that."""

    def product(self, first: Amount, second: Amount) -> Amount:
        """Multiply two amounts that are not negative."""

    def replicas_of(self, workload: int) -> Amount:
        """Return all the replicas of a workload or a daemon, fixed ones too."""

    def by_domain(self, workload: int, over: str) -> Mapping[int, Amount]:
        """Return those replicas in each domain of a key where there may be any."""

    def guests(self, machine: int) -> Sequence[tuple[int, Amount]]:
        """Return each workload that may change on a machine, with its replicas there."""

    def fit_within(self, demands: Sequence[tuple[int, Amount]], room: int, in_use: Amount) -> None:
        """Keep weighted amounts within `room`. If that is negative, `in_use` must be 0."""


class MachineClasses(Protocol):
    """Machines and offers that the relaxation cannot tell apart."""

    @property
    def of_candidate(self) -> Ints:
        """Each candidate's class, or a negative number if it is of no use."""

    @property
    def example(self) -> Ints:
        """One candidate of each class."""

    @property
    def least(self) -> Ints:
        """How many machines of each class must be in use."""

    @property
    def most(self) -> Ints:
        """How many can be."""


class LinearModel(Protocol):
    """A linear program over how many machines of each class are in use, and how many optional replicas are placed."""

    @property
    def problem(self) -> Problem: ...

    @property
    def classes(self) -> MachineClasses: ...

    @property
    def used(self) -> Sequence[Term]:
        """By class: the machines that host anything but daemons."""

    @property
    def on(self) -> Sequence[Term]:
        """By class: those, and the ones that only fill a pool. It says nothing of machines that cannot be released."""

    @property
    def optional(self) -> Mapping[int, Term]:
        """By shape: the replicas placed beyond its minimum."""

    @property
    def sure_replicas(self) -> Ints:
        """By workload: the replicas that are placed in any case, which no variable stands for."""

    @property
    def staying(self) -> Bools:
        """Over the running replicas: those among them that stay where they are."""

    def example(self, shape: int) -> int:
        """Return one workload of a shape."""

    def replica_value(self, shape: int) -> float:
        """Return the `value` of one optional replica of a shape."""

    def variable(self, low: float, high: float) -> Term:
        """Return a new continuous variable."""

    def require(self, condition: Term) -> object:
        """Add a linear constraint."""

    def total(self, terms: Iterable[Term]) -> Term:
        """Add up terms."""


def most_in_use(model: LinearModel, worth: Floats) -> Term:
    """Return a term that, maximised, is no less than the most that the machines in use are worth.

    Args:
        model: Takes the variables.
        worth: By candidate: what one machine is worth. It may differ within a class, and is never negative.
    """
    classes = model.classes
    candidates = np.flatnonzero((classes.of_candidate >= 0) & (worth > 0))
    members = np.bincount(classes.of_candidate[classes.of_candidate >= 0], minlength=len(classes.example))
    by_class: dict[int, Counter[float]] = defaultdict(Counter)
    for machine_class, each in zip(classes.of_candidate[candidates].tolist(), worth[candidates].tolist(), strict=True):
        by_class[machine_class][each] += 1
    terms = []
    for machine_class, alike in by_class.items():
        used = model.used[machine_class]
        if max(alike.values()) == members[machine_class]:
            terms += [each * used for each in alike]
        elif classes.least[machine_class] == members[machine_class]:
            terms += [each * machines for each, machines in alike.items()]
        else:
            chosen = {each: model.variable(0, machines) for each, machines in alike.items()}
            model.require(model.total(chosen.values()) <= used)
            terms += [each * machines for each, machines in chosen.items()]
    return _ROUNDING_ALLOWANCE * model.total(terms)


def relaxed_machines(model: LinearModel) -> dict[int, MachinesOn]:
    """Count the machines that a linear relaxation has on, by tariff."""
    problem, classes = model.problem, model.classes
    pricing = problem.pricing
    most = Counter(pricing.counts(np.flatnonzero(~problem.releasable)))
    on: dict[int, list[Term]] = defaultdict(list, {tariff: [count] for tariff, count in most.items()})
    idle = max((rule.machines for rule in problem.all(PoolMinimum)), default=0)
    for running, candidate, count in zip(model.on, classes.example.tolist(), classes.most.tolist(), strict=True):
        if problem.releasable[candidate]:
            tariff = int(pricing.tariff_of_candidate[candidate])
            on[tariff].append(running)
            most[tariff] += count + idle
    return {tariff: MachinesOn(model.total(terms), most[tariff]) for tariff, terms in on.items()}
