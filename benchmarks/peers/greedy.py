"""First fit and best-fit decreasing. Each tries several ways to treat what runs, and answers with the best."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

import numpy as np

from benchmarks.peers.base import Answer, Skipped, compared_goals
from fleetplan.problem.layout import Layout, Replica, running_layout, settle
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.occupancy import busy_machines
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import Problem
from fleetplan.problem.tallies import AffinityRow
from fleetplan_models.quantities import WHOLE_GPU


class Sizes:
    """Demands and room, GPUs included, as shares of the whole fleet's demand."""

    def __init__(self, problem: Problem) -> None:
        demand = np.column_stack([problem.demand, problem.gpu_need]).astype(np.float64)
        room = np.column_stack([problem.room, WHOLE_GPU * problem.gpu_count - problem.gpu_held]).astype(np.float64)
        for daemon, reach in problem.daemons.items():
            room[reach] -= demand[daemon]
        self.total: Floats = np.maximum(1, problem.high @ demand)
        self.demand: Floats = demand / self.total
        self.room: Floats = np.clip(room / self.total, 0, 1)
        self._price = np.ones(len(problem.candidates))
        if compared_goals(problem)[0] != "machines":
            self._price = np.where(problem.releasable, problem.pricing.list_price, 0) + 1e-9

    def unit_price(self, resources: Ints) -> Floats:
        """Return what each candidate costs, in money or in machines, per share that it holds of these resources."""
        unit_price: Floats = self._price / np.maximum(1e-12, self.room[:, resources].min(axis=1, initial=1))
        return unit_price


class BestFit(FirstFit):
    """Best fit: the tightest machine in use, or else the one that gives the most room for its price."""

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger, buy=True, arrange=self._tightest)
        self._sizes = Sizes(ledger.problem)
        self._unit_prices: dict[bytes, Floats] = {}
        self._per_machine = np.array([each.per_machine or np.inf for each in ledger.problem.workloads])

    def _unit_price_for(self, workload: int) -> Floats:
        asked = np.flatnonzero(self._sizes.demand[workload])
        if asked.tobytes() not in self._unit_prices:
            self._unit_prices[asked.tobytes()] = self._sizes.unit_price(asked)
        return self._unit_prices[asked.tobytes()]

    def _tightest(self, workload: int, machines: Ints) -> Iterable[int]:
        ledger, total = self.ledger, self._sizes.total
        candidates = ledger.candidates[machines]
        slack = np.minimum(1, ledger.free[machines] / total[:-1]).sum(axis=1)
        if self.problem.devices:
            taken = np.array([sum(ledger.device_loads[machine]) for machine in machines.tolist()])
            slack += np.minimum(1, (WHOLE_GPU * self.problem.gpu_count[candidates] - taken) / total[-1])
        used = slack < self._sizes.room[candidates].sum(axis=1) * (1 - 1e-9)
        return map(
            int, machines[np.lexsort((np.where(used, slack, self._unit_price_for(workload)[candidates]), ~used))]
        )

    def offers(self, workload: int) -> Iterator[int]:
        # A machine is worth only as much as the replicas that are still to come, and that may share it, can fill.
        problem, waiting = self.problem, np.maximum(0, self.problem.low - self.ledger.totals)
        rounds = np.max(waiting / self._per_machine, initial=1)
        wanted = (waiting @ self._sizes.demand / rounds + self._sizes.demand[workload]).clip(1e-12)
        asked = np.flatnonzero(self._sizes.demand[workload])
        candidates = np.fromiter(super().offers(workload), dtype=np.int64)
        share = (self._sizes.room[candidates] / wanted)[:, asked].min(axis=1, initial=1).clip(1e-12)
        return map(int, candidates[np.argsort(problem.pricing.list_price[candidates] / share, kind="stable")])


def _lacks_partner(ledger: Ledger, replica: Replica) -> bool:
    workload, machine, _ = replica
    return not all(ledger.count(affinity.partners, machine) for affinity in ledger.rows[workload].affinities)


def kept(problem: Problem, machines: Bools) -> Ledger:
    """Return the fleet with the running replicas that may stay and are on these machines, or are immovable."""
    standing, none = running_layout(problem), np.zeros(0, dtype=np.int64)
    ledger = Ledger(problem, settle(problem, standing.candidates, none, none, none, keep_on=standing.on))
    staying = []
    for workload, machine, devices in sorted(standing.replicas(), key=lambda each: not problem.pinned[each[0]]):
        if (machines[machine] or problem.pinned[workload]) and ledger.totals[workload] < problem.high[workload]:
            blockers = ledger.blockers(workload, machine, staying=True)
            if all(isinstance(each, AffinityRow) for each in blockers):
                staying.append(ledger.add(workload, machine, devices))
    while lonely := [each for each in staying if not problem.pinned[each[0]] and _lacks_partner(ledger, each)]:
        for replica in lonely:
            ledger.remove(*replica)
            staying.remove(replica)
    return ledger


def _pack(fit: FirstFit, order: Iterable[int], extras: Iterable[int]) -> Layout:
    for workload in order:
        fit.fill(workload)
    if "replicas" in compared_goals(fit.problem):
        for workload in extras:
            while fit.ledger.totals[workload] < fit.problem.high[workload] and fit.place_one(workload):
                pass
    return fit.ledger.to_layout()


def _better_start(problem: Problem, pack: Callable[[Ledger], Layout]) -> Answer:
    if problem.survival:
        raise Skipped("it makes no fallbacks for `survive`")
    answer = Answer(problem)
    everywhere = np.ones(problem.declared, dtype=np.bool_)
    answer.offer(pack(kept(problem, everywhere)))
    if len(problem.running_machine) and (compared_goals(problem)[0] != "moves" or answer.objectives is None):
        answer.offer(afresh := pack(kept(problem, ~everywhere)))
        answer.offer(pack(kept(problem, busy_machines(problem, afresh))))
    return answer


def largest_first(problem: Problem) -> list[int]:
    """Order the workloads by size, but those with far fewer machines to choose from before the rest."""
    choice = np.log2(1 + (problem.access > 0).sum(axis=1))[problem.profile].round()
    order: list[int] = np.lexsort((-Sizes(problem).demand.sum(axis=1), choice)).tolist()
    return order


def most_valuable_first(problem: Problem) -> list[int]:
    worth = np.array(problem.values, dtype=np.float64) / Sizes(problem).demand.sum(axis=1).clip(1e-12)
    order: list[int] = np.argsort(-worth, kind="stable").tolist()
    return order


@lru_cache(maxsize=1)
def first_fit(problem: Problem) -> Answer:
    declared = range(len(problem.workloads))
    return _better_start(problem, lambda ledger: _pack(FirstFit(ledger, buy=True), declared, declared))


@lru_cache(maxsize=1)
def best_fit_decreasing(problem: Problem) -> Answer:
    order, extras = largest_first(problem), most_valuable_first(problem)
    return _better_start(problem, lambda ledger: _pack(BestFit(ledger), order, extras))


def greedy_start(problem: Problem) -> Layout:
    """Return the better of the two answers, which may lack replicas."""
    best = Answer(problem)
    for found in (first_fit(problem), best_fit_decreasing(problem)):
        if found.layout:
            best.offer(found.layout)
    assert best.layout
    return best.layout
