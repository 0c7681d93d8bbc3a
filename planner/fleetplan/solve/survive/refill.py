"""Start replacements on the machines that are on: no purchase, and no move of a replica that survived."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.layout import Replica, as_columns
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import UNLIMITED, Bools, Floats, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.problem.tallies import AffinityRow
from fleetplan_models.quantities import WHOLE_GPU

KeepGoing = Callable[[], bool]
# How many replacements one stuck replica may try to push elsewhere, and how many may fail at it in one attempt.
_PUSHES, _FAILED_REPAIRS = 40, 8
# Attempts are cheap on a small loss, so it gets more of them.
_FEWEST_ATTEMPTS, _MOST_ATTEMPTS, _ATTEMPT_PAIRS = 2, 16, 100_000


class Want(NamedTuple):
    """A count for a workload to reach. A lower tier is served first, whatever that costs the higher ones."""

    tier: tuple[int, ...]
    workload: int
    replicas: int


class Shapes(NamedTuple):
    # One over a typical candidate's amount of each resource, and each workload's size in such hosts.
    scale: Floats
    bulk: Floats
    # Each workload's rank, the hardest to place first.
    rank: Ints
    # The workloads that others must run beside.
    partner: Bools


@per_object
def shapes(problem: Problem) -> Shapes:
    sized = (problem.capacity > 0) & (problem.capacity < UNLIMITED // 2)
    typical = (problem.capacity * sized).sum(axis=0, dtype=np.float64) / np.maximum(1, sized.sum(axis=0))
    scale = 1 / np.maximum(1.0, typical)
    bulk = problem.demand @ scale + problem.gpu_need / (WHOLE_GPU * max(1, int(problem.gpu_count.max(initial=0))))
    partner, needy = np.zeros((2, len(problem.workloads)), dtype=np.bool_)
    for need in problem.tallies.affinities:
        partner[list(need.rule.partners)] = needy[need.rule.workload] = True
    choice = np.log2(1 + (problem.access == OPEN).sum(axis=1))[problem.profile].round()
    # A workload brings its partners along, so it goes before them.
    return Shapes(scale, bulk, np.argsort(np.lexsort((-bulk, choice, ~needy))), partner)


class Refill:
    """Replacements on a ledger. `may_start` says whether a workload may have one more, as itself or as a partner."""

    def __init__(self, ledger: Ledger, may_start: Callable[[int], bool], attempt: int = 0) -> None:
        self.ledger, self._shapes, self._attempt = ledger, shapes(ledger.problem), attempt
        self._fit = FirstFit(ledger, arrange=self._arrange, vetoes=lambda workload, _: not may_start(workload))
        self._may_start, self._failed_repairs = may_start, 0
        self._dice = np.random.default_rng(attempt) if attempt > 1 else None

    @property
    def placed(self) -> list[Replica]:
        return self._fit.placed

    def undo(self) -> None:
        while self.placed:
            self.ledger.remove(*self.placed.pop())

    def _arrange(self, workload: int, machines: Ints) -> Iterator[int]:
        """Yield the machines whose free room best matches the replica's shape, or on odd attempts the tightest."""
        if not len(machines):
            return
        scale = self._shapes.scale
        free = self.ledger.free[machines] * scale
        score = free.sum(axis=1) if self._attempt % 2 else free @ -(self.ledger.problem.demand[workload] * scale)
        if self._dice:
            score *= self._dice.uniform(0.2, 1, len(machines))
        first = int(machines[score.argmin()])
        yield first
        yield from (machine for machine in machines[np.argsort(score, kind="stable")].tolist() if machine != first)

    def replay(self, replicas: Sequence[Replica]) -> None:
        """Start those of some known replacements that still hold."""
        ledger, mark = self.ledger, len(self.placed)
        for workload, machine, _ in replicas:
            startable = ledger.on[machine] and self._may_start(workload)
            if startable and all(isinstance(each, AffinityRow) for each in ledger.blockers(workload, machine)):
                self.placed.append(ledger.add(workload, machine))
        while alone := [each for each in self.placed[mark:] if self._lacks_partner(*each[:2])]:
            self.placed.remove(alone[0])
            ledger.remove(*alone[0])

    def _lacks_partner(self, workload: int, machine: int) -> bool:
        return any(not self.ledger.count(need.partners, machine) for need in self.ledger.rows[workload].affinities)

    def reach(self, want: Want, *, repair: bool = True) -> bool:
        while self.ledger.totals[want.workload] < want.replicas:
            if not self._fit.place_one(want.workload) and not (repair and self._push_aside(want.workload)):
                return False
        return True

    def fill(self, machine: int, wants: Sequence[Want]) -> list[Want]:
        """Serve, in order, the wants that a machine just switched on has room for. Return those still unmet."""
        ledger, problem = self.ledger, self.ledger.problem
        workloads = np.array([want.workload for want in wants], dtype=np.int64)
        left = np.flatnonzero(problem.access[problem.profile[workloads], ledger.candidates[machine]] == OPEN)
        while len(left := left[(problem.demand[workloads[left]] <= ledger.free[machine]).all(axis=1)]):
            self.reach(wants[left[0]], repair=False)
            left = left[1:]
        return [want for want in wants if ledger.totals[want.workload] < want.replicas]

    def _push_aside(self, workload: int) -> bool:
        """Place one replica where an earlier replacement is, if that one can go elsewhere."""
        if not self.placed or self._failed_repairs >= _FAILED_REPAIRS:
            return False
        ledger, problem = self.ledger, self.ledger.problem
        others, machines, _ = as_columns(self.placed)
        helps = (ledger.free[machines] + problem.demand[others] >= problem.demand[workload]).all(axis=1)
        helps &= problem.access[problem.profile[workload], ledger.candidates[machines]] == OPEN
        helps &= (others != workload) & ~self._shapes.partner[others]
        found = np.flatnonzero(helps)
        for position in found[np.argsort(-self._shapes.rank[others[found]], kind="stable")][:_PUSHES].tolist():
            other, machine, _ = pushed = self.placed[position]
            ledger.remove(*pushed)
            if ledger.fits(workload, machine):
                added = ledger.add(workload, machine)
                if self._fit.place_one(other):
                    self.placed[position] = added
                    return True
                ledger.remove(*added)
            ledger.add(*pushed)
        self._failed_repairs += 1
        return False


def has_a_place(ledger: Ledger, workload: int) -> bool:
    """Tell whether some machine would take one more replica, if its partners came too."""
    blockers = (ledger.blockers(workload, machine) for machine in ledger.open_machines(workload).tolist())
    return any(all(isinstance(each, AffinityRow) for each in found) for found in blockers)


def refill(
    ledger: Ledger,
    wants: Collection[Want],
    may_start: Callable[[int], bool],
    keep_going: KeepGoing,
    known: Sequence[Replica] = (),
) -> tuple[Refill, list[Want]]:
    """Leave on the ledger the best replacements found, and return them with the wants that they do not meet.

    The first attempt starts from `known`. Each later one puts first, within its tier, whatever has failed most.
    """
    rank, tiers = shapes(ledger.problem).rank, sorted({want.tier for want in wants})
    failures = dict.fromkeys(wants, 0)
    attempts = np.clip(_ATTEMPT_PAIRS // max(1, len(wants) * len(ledger.candidates)), _FEWEST_ATTEMPTS, _MOST_ATTEMPTS)
    best: tuple[list[int], list[Replica], list[Want]] | None = None
    for attempt in range(-bool(known), attempts):
        trial = Refill(ledger, may_start, max(0, attempt))
        trial.replay(known if attempt < 0 else ())
        order = sorted(failures, key=lambda want: (want.tier, -failures[want], rank[want.workload]))
        tried = [want for want in order if not (keep_going() and trial.reach(want))]
        unmet = [want for want in tried if ledger.totals[want.workload] < want.replicas]
        if not unmet:
            return trial, unmet
        missing = dict.fromkeys(tiers, 0)
        for want in unmet:
            missing[want.tier] += want.replicas - ledger.totals[want.workload]
            failures[want] += 1
        if best is None or list(missing.values()) < best[0]:
            best = list(missing.values()), list(trial.placed), unmet
        trial.undo()
        if not keep_going() or not any(has_a_place(ledger, want.workload) for want in unmet):
            break
    assert best is not None
    trial.placed.extend(ledger.add(*replica) for replica in best[1])
    return trial, best[2]
