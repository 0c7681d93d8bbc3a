"""Start replacements on the machines that are on: no purchase, and no move of a replica that survived."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from fleetplan.problem.layout import Replica, as_columns
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.eviction import relocate
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.ordering import is_partner, placing_rank, typical_room
from fleetplan.problem.placement.transaction import Transaction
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
# Attempts are cheap on a small loss, so it gets more of them: about this many pairs of workload and machine in all.
_ATTEMPT_PAIRS = 100_000
# Placing one replica costs as much as looking at this many machines. On more, next fit is tried first.
_MACHINES_PER_PLACEMENT = 300
_FEWEST_ATTEMPTS = 2
_MOST_ATTEMPTS = 16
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


class _Outcome(NamedTuple):
    """What an attempt that fell short had achieved."""

    missing_by_tier: list[int]
    placed: list[Replica]
    unmet: list[Target]


def _attempts(ledger: Ledger, targets: Collection[Target], known: Sequence[Replica]) -> Iterator[Attempt]:
    if known:
        yield Attempt(known=known)
    elif len(ledger.candidates) > _MACHINES_PER_PLACEMENT:
        yield Attempt(next_fit=True)
    yield Attempt()
    yield Attempt(best_fit=True)
    affordable = _ATTEMPT_PAIRS // max(1, len(targets) * (len(ledger.candidates) + _MACHINES_PER_PLACEMENT))
    for seed in range(_FEWEST_ATTEMPTS, min(affordable, _MOST_ATTEMPTS)):
        yield Attempt(best_fit=seed % 2 == 1, noise_seed=seed)


def _missing_by_tier(ledger: Ledger, targets: Collection[Target]) -> list[int]:
    missing: Counter[tuple[int, ...]] = Counter()
    for target in targets:
        missing[target.tier] += target.missing(ledger)
    return [missing[tier] for tier in sorted(missing)]


def _lacks_room_in_sum(ledger: Ledger, targets: Collection[Target]) -> bool:
    """Tell whether all the machines together have too little, and no priority makes one attempt better than another."""
    if len({target.tier for target in targets}) > 1:
        return False
    missing = np.array([target.missing(ledger) for target in targets], dtype=np.float64)
    needed = missing @ ledger.problem.demand[[target.workload for target in targets]]
    return bool((needed > ledger.free[ledger.on].clip(0).sum(axis=0, dtype=np.float64)).any())


def _could_start(ledger: Ledger, targets: Collection[Target]) -> bool:
    """Tell whether some machine would take a replica of one of these, if its partners came too."""
    return any(
        ledger.fits_with_partners(target.workload, machine)
        for target in targets
        for machine in ledger.open_machines(target.workload).tolist()
    )


def replace_lost(
    ledger: Ledger,
    targets: Collection[Target],
    conditions: Conditions,
    keep_going: KeepGoing,
    known: Sequence[Replica] = (),
) -> tuple[Replacer, list[Target]]:
    """Leave on the ledger the best replacements that squeaky-wheel optimisation finds.

    Each attempt puts first, within its tier, whatever has failed most.

    Args:
        ledger: What is left after a loss.
        targets: The counts to regain.
        conditions: What else binds the replacements.
        keep_going: Turns false when time is up.
        known: Replacements for the first attempt to start from. They may be stale.

    Returns:
        The replacer that holds them, and the targets that they do not meet.
    """
    rank = placing_rank(ledger.problem)
    failures: Counter[Target] = Counter()
    outcomes = []
    for attempt in _attempts(ledger, targets, known):
        order = sorted(targets, key=lambda target: (target.tier, -failures[target], rank[target.workload]))
        with Transaction(ledger) as trial:
            replacer = Replacer(ledger, conditions, attempt)
            replacer.replay(attempt.known)
            for target in takewhile(lambda _: keep_going(), order):
                replacer.reach(target)
            replacer.withdraw_unsound()
            unmet = [target for target in order if target.missing(ledger)]
            if not unmet:
                trial.commit()
                return replacer, unmet
            outcomes.append(_Outcome(_missing_by_tier(ledger, targets), list(replacer.placed), unmet))
        failures.update(unmet)
        if not keep_going() or _lacks_room_in_sum(ledger, targets) or not _could_start(ledger, unmet):
            break
    best = min(outcomes, key=lambda outcome: outcome.missing_by_tier)
    replacer.restore(best.placed)
    return replacer, best.unmet
