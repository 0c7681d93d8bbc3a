"""Improve a layout that survives, by small changes of which each is made to survive again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.first_fit import FirstFit
from fleetplan.problem.placement.net_room import net_room
from fleetplan.problem.placement.ordering import typical_room
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Ints
from fleetplan.solve.incumbent import Incumbent, Solution
from fleetplan.solve.survive.balancing import transplant
from fleetplan.solve.survive.further_machines import further_candidates, may_add, switch_on
from fleetplan.solve.survive.replacer import KeepGoing
from fleetplan.solve.survive.spares import add_spares

# The most spares that one step drops, to be chosen again.
_MOST_DROPPED = 3
# A machine to empty or to exchange is the least full of this many random ones.
_TOURNAMENT = 3


class Polisher:
    """Stochastic hill climbing with repair: change the incumbent a little, add the spares that it then needs, prune.

    Args:
        incumbent: Has a solution, and is offered each result.
        keep_going: Turns false when time is up.
        random: Makes every choice.
    """

    def __init__(self, incumbent: Incumbent, keep_going: KeepGoing, random: np.random.Generator) -> None:
        self._incumbent = incumbent
        self._problem = incumbent.problem
        self._keep_going = keep_going
        self._random = random
        # The spare that the step in hand has added.
        self._added: int | None = None

    def _start_from(self, solution: Solution) -> None:
        self._solution = solution
        self._ledger = ledger = Ledger(self._problem, solution.layout)
        releasable = np.flatnonzero(ledger.on & self._problem.releasable[ledger.candidates]).tolist()
        self._spares = list(filter(ledger.is_empty, releasable))
        self._in_use = [machine for machine in releasable if not ledger.is_empty(machine)]

    def _shuffled(self, _: int, machines: Ints) -> list[int]:
        order: list[int] = self._random.permutation(machines).tolist()
        return order

    def _lightly_used(self) -> int:
        machines = self._random.choice(self._in_use, _TOURNAMENT)
        used = self._problem.room[self._ledger.candidates[machines]] - self._ledger.free[machines]
        return int(machines[(used / typical_room(self._problem)).sum(axis=1).argmin()])

    def _add_a_spare(self) -> bool:
        """One that is larger, or open to more workloads, may make several others needless."""
        ledger, price = self._ledger, self._problem.pricing.list_price
        candidates = np.flatnonzero(further_candidates(ledger) & (price < price[ledger.candidates[self._spares]].sum()))
        if not len(candidates):
            return False
        candidate = int(self._random.choice(candidates))
        if may_add(self._problem, ledger.candidates[ledger.on], candidate):
            self._added = switch_on(ledger, candidate)
        return self._added is not None

    def _drop_spares(self) -> bool:
        for spare in self._random.permutation(self._spares)[: self._random.integers(_MOST_DROPPED) + 1]:
            self._ledger.switch_off(int(spare))
        return bool(self._spares)

    def _empty_a_machine(self) -> bool:
        if not self._in_use:
            return False
        evicted = self._ledger.switch_off(self._lightly_used())
        return FirstFit(self._ledger, arrange=self._shuffled).rehouse(evicted) is None

    def _exchange_a_machine(self) -> bool:
        if not self._in_use:
            return False
        ledger, problem, machine = self._ledger, self._problem, self._lightly_used()
        own, price = ledger.candidates[machine], problem.pricing.list_price
        holds_it_all = (net_room(problem) >= net_room(problem)[own] - ledger.free[machine]).all(axis=1)
        cheaper = np.flatnonzero(further_candidates(ledger) & holds_it_all & (price < price[own]))
        return len(cheaper) > 0 and transplant(ledger, machine, int(self._random.choice(cheaper)))

    def _send_home(self, workload: int, home: int) -> bool:
        ledger = self._ledger
        homes = [machine for machine, _ in self._problem.running[workload]]
        away = [machine for machine, count in ledger.machines_of[workload].items() if count > homes.count(machine)]
        if not away or ledger.guests[home].get(workload, 0) >= homes.count(home):
            return False
        with Transaction(ledger) as move:
            ledger.remove(*ledger.replicas_of(workload, int(self._random.choice(away)))[-1])
            if fits := (ledger.on[home] or ledger.switch_on(home)) and ledger.fits(workload, home, staying=True):
                ledger.add(workload, home)
                move.commit()
        return fits

    def _undo_moves(self) -> bool:
        problem, ledger = self._problem, self._ledger
        running = zip(problem.running_workload.tolist(), problem.running_machine.tolist(), strict=True)
        moved = [(workload, home) for workload, home in running if workload not in ledger.guests[home]]
        # Few and many are about as likely, on a logarithmic scale.
        wanted = int(len(moved) ** self._random.random())
        chosen = (moved[position] for position in self._random.permutation(len(moved))[:wanted])
        return bool([home for workload, home in chosen if self._send_home(workload, home)])

    def _shift_a_replica(self) -> bool:
        layout, problem = self._solution.layout, self._problem
        if not len(movable := np.flatnonzero(~problem.is_daemon[layout.workload])):
            return False
        at = self._random.choice(movable)
        workload = int(layout.workload[at])
        self._ledger.remove(workload, int(layout.machine[at]), int(layout.devices[at]))
        return FirstFit(self._ledger, arrange=self._shuffled).place_one(workload)

    def _add_a_replica(self) -> bool:
        optional = np.flatnonzero((self._problem.high > self._ledger.totals) & ~self._problem.is_daemon)
        fit = FirstFit(self._ledger, arrange=self._shuffled)
        return len(optional) > 0 and fit.place_one(int(self._random.choice(optional)))

    def _changed(self, change: Callable[[], bool]) -> Layout | None:
        self._added = None
        with Transaction(self._ledger):
            if not change():
                return None
            return replace(self._ledger.to_layout(release_empty=False), fallbacks=self._solution.layout.fallbacks)

    def _is_promising(self, layout: Layout) -> bool:
        """Spares only add to a layout's goals, unless one was just added to replace others."""
        found = self._incumbent.judge(layout)
        return found is not None and (self._added is not None or found.objectives < self._solution.objectives)

    def run(self, patience: int) -> None:
        """Climb until so many steps in a row have gained nothing, or the incumbent is proved."""
        changes = (
            *(self._add_a_spare, self._drop_spares, self._empty_a_machine, self._exchange_a_machine),
            *(self._undo_moves, self._shift_a_replica, self._add_a_replica),
        )
        incumbent, idle_steps, start = self._incumbent, 0, None
        while idle_steps < patience and incumbent.solution and not incumbent.finished and self._keep_going():
            if incumbent.solution is not start:
                start, idle_steps = incumbent.solution, 0
                self._start_from(start)
            idle_steps += 1
            layout = self._changed(changes[self._random.integers(len(changes))])
            if layout is not None and self._is_promising(layout):
                spared = add_spares(self._problem, layout, self._keep_going, noise=self._random, favoured=self._added)
                if spared is not None:
                    incumbent.offer(spared)
