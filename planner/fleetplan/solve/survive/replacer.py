"""Start replacements on the machines that are on: no purchase, and no move of a replica that survived."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.problem.layout import Replica, as_columns
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.eviction import relocate
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import is_partner, placing_rank, typical_room
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import OPEN
from fleetplan.problem.start_skew import start_spreads, within_start_skew

KeepGoing = Callable[[], bool]
# Says whether a workload may have one more replica, for its own sake or as a partner.
MayStart = Callable[[int], bool]

# How many earlier replacements one stuck replica may try to eject.
_MOST_EJECTIONS = 40
# After this many replicas that no ejection helped, an attempt ejects no more.
_MOST_FAILED_EJECTIONS = 8
# A randomised attempt scales each machine's score by a factor from this up to 1.
_LEAST_NOISE_FACTOR = 0.2


class Target(NamedTuple):
    """A replica count for a workload to reach. A lower tier is served first, whatever that costs the higher ones."""

    workload: int
    replicas: int
    tier: tuple[int, ...] = ()

    def missing(self, ledger: Ledger) -> int:
        """Return how many replicas the workload still lacks."""
        return max(0, self.replicas - ledger.totals[self.workload])


class Conditions(NamedTuple):
    """What binds the replacements after one failure, beyond the rules of the ledger.

    Attributes:
        may_start: Says whether a workload may have one more replica.
        lost: The machines that are lost.
        bars: Given a workload and a machine, says whether to refuse a replacement that the rules allow.
    """

    may_start: MayStart
    lost: Collection[int]
    bars: Callable[[int, int], bool] | None = None


class Attempt(NamedTuple):
    """One start of the multi-start.

    Attributes:
        best_fit: Whether to prefer the fullest machine, rather than the one whose free room is most like the replica.
        noise_seed: Seeds a perturbation of that order; None for no perturbation.
        known: Replacements to start from.
        next_fit: Whether a replica goes where the last one went, if it fits, with no look at other machines.
    """

    best_fit: bool = False
    noise_seed: int | None = None
    known: Sequence[Replica] = ()
    next_fit: bool = False


class Replacer:
    """Greedy vector packing, by dot product or best fit, with ejection chains of length one.

    Args:
        ledger: What is left after a loss. Replacements are added to it.
        conditions: What else binds them.
        attempt: How to order the machines.
    """

    def __init__(self, ledger: Ledger, conditions: Conditions, attempt: Attempt) -> None:
        self._ledger = ledger
        self._problem = ledger.problem
        self._conditions = conditions
        self._spreads = start_spreads(ledger.problem)
        self._best_fit = attempt.best_fit
        self._next_fit = attempt.next_fit
        self._noise = None if attempt.noise_seed is None else np.random.default_rng(attempt.noise_seed)
        self._unit = typical_room(ledger.problem)
        self._fit = FirstFit(ledger, arrange=self._arrange, vetoes=self._vetoes)
        self._failed_ejections = 0

    @property
    def placed(self) -> list[Replica]:
        """The replacements that are on the ledger."""
        return self._fit.placed

    def _vetoes(self, workload: int, machine: int) -> bool:
        may_start, _, bars = self._conditions
        return not may_start(workload) or (bars is not None and bars(workload, machine))

    def _within_skew(self, workload: int, machines: Ints, more: int) -> Ints:
        for spread in self._spreads.get(workload, ()):
            machines = machines[within_start_skew(self._ledger, spread, self._conditions.lost, machines, more)]
        return machines

    def _arrange(self, workload: int, machines: Ints) -> Iterator[int]:
        machines = self._within_skew(workload, machines, more=1)
        if not len(machines):
            return
        free = self._ledger.free[machines] / self._unit
        shape = self._problem.demand[workload] / self._unit
        score = free.sum(axis=1) if self._best_fit else -(free @ shape)
        if self._noise:
            score *= self._noise.uniform(_LEAST_NOISE_FACTOR, 1, len(machines))
        # The first nearly always fits, which saves the sort.
        yield int(machines[score.argmin()])
        yield from machines[np.argsort(score, kind="stable")[1:]].tolist()

    def restore(self, replicas: Sequence[Replica]) -> None:
        """Start, with no check, replacements that were found on the ledger as it now stands."""
        for replica in replicas:
            self._fit.add(*replica)

    def replay(self, replicas: Sequence[Replica]) -> None:
        """Start those of some known replacements that still hold."""
        ledger = self._ledger
        for workload, machine, _ in replicas:
            if (
                ledger.on[machine]
                and not self._vetoes(workload, machine)
                and ledger.fits_with_partners(workload, machine)
            ):
                self._fit.add(workload, machine)
        self.withdraw_unsound()

    def withdraw_unsound(self) -> None:
        """Take back the replacements that lack a partner, or that other starts and ejections have left too skewed."""
        while unsound := next(filter(self._is_unsound, reversed(self.placed)), None):
            self.placed.remove(unsound)
            self._ledger.remove(*unsound)

    def _is_unsound(self, replica: Replica) -> bool:
        workload, machine, _ = replica
        if workload in self._spreads and not len(self._within_skew(workload, np.array([machine]), more=0)):
            return True
        affinities = self._ledger.rows[workload].affinities
        return not all(self._ledger.count(affinity.partners, machine) for affinity in affinities)

    def reach(self, target: Target) -> bool:
        """Place replicas until a target is met, ejecting earlier replacements if need be. Return whether it is."""
        while not self.reach_greedily(target):
            if not self._eject_for(target.workload):
                return False
        return True

    def reach_greedily(self, target: Target) -> bool:
        """Place replicas until a target is met or one finds no room. Return whether it is met."""
        if self._next_fit and self.placed and target.workload not in self._spreads:
            _, last, _ = self.placed[-1]
            while target.missing(self._ledger) and self._fit.place_on(target.workload, last):
                continue
        return self._fit.fill_to(target.workload, target.replicas)

    def fill_machine(self, machine: int, targets: Sequence[Target]) -> list[Target]:
        """Serve, in order, the targets that a machine just switched on has room for. Return those still unmet."""
        ledger, problem = self._ledger, self._problem
        workloads = np.array([target.workload for target in targets], dtype=np.int64)
        waiting = np.flatnonzero(problem.access[problem.profile[workloads], ledger.candidates[machine]] == OPEN)
        while len(waiting):
            waiting = waiting[(problem.demand[workloads[waiting]] <= ledger.free[machine]).all(axis=1)]
            if len(waiting):
                self.reach_greedily(targets[waiting[0]])
                waiting = waiting[1:]
        return [target for target in targets if target.missing(ledger)]

    def _ejectable(self, workload: int) -> list[int]:
        """Return the positions of the replacements whose room would hold this replica, the easiest to move first."""
        ledger, problem = self._ledger, self._problem
        others, machines, _ = as_columns(self.placed)
        helps = (ledger.free[machines] + problem.demand[others] >= problem.demand[workload]).all(axis=1)
        helps &= problem.access[problem.profile[workload], ledger.candidates[machines]] == OPEN
        helps &= (others != workload) & ~is_partner(problem)[others]
        helps &= np.isin(machines, self._within_skew(workload, machines, more=1))
        positions = np.flatnonzero(helps)
        easiest_first = np.argsort(-placing_rank(problem)[others[positions]], kind="stable")
        found: list[int] = positions[easiest_first[:_MOST_EJECTIONS]].tolist()
        return found

    def _eject_for(self, workload: int) -> bool:
        """Place one replica where an earlier replacement is, if that one can go elsewhere."""
        if not self.placed or self._failed_ejections >= _MOST_FAILED_EJECTIONS:
            return False
        newcomer = len(self.placed)
        for position in self._ejectable(workload):
            _, machine, _ = ejected = self.placed[position]
            if not self._vetoes(workload, machine) and relocate(self._fit, ejected, in_favour_of=workload):
                self.placed[position] = self.placed.pop(newcomer)
                return True
        self._failed_ejections += 1
        return False
