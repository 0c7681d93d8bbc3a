"""Keep on, or buy, the cheapest further machines that give every loss a fallback."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.clearing import clear_room
from fleetplan.solve.survive.domains import domains_on, without
from fleetplan.solve.survive.fallbacks import Duty, heaviest_first, with_fallbacks
from fleetplan.solve.survive.market import Market
from fleetplan.solve.survive.quorums import spread_quorums
from fleetplan.solve.survive.refill import KeepGoing, Refill, Want, refill

_MOST_ROUNDS = 20


class _Spares:
    def __init__(self, problem: Problem, rule: Survival, layout: Layout, keep_going: KeepGoing) -> None:
        self._problem, self._rule, self._keep_going = problem, rule, keep_going
        self._ledger = Ledger(problem, layout, end_state=False)
        self._duty = Duty(self._ledger, rule)
        self._fallbacks: dict[str, list[Replica]] = {}
        self._market = Market(problem, rule)

    def _add_one(self, found: Refill, lost: Sequence[int], unmet: Sequence[Want]) -> int | None:
        """Switch on one more machine, which takes a replica of the first want. Return its machine."""
        ledger, want = self._ledger, unmet[0]
        one_more = want._replace(replicas=ledger.totals[want.workload] + 1)
        for candidate in self._market.choices(ledger, lost, unmet):
            if not self._keep_going():
                break
            machine = candidate if candidate < self._problem.declared else ledger.append_machine(candidate)
            if ledger.switch_on(machine) and found.reach(one_more, repair=False):
                self._market.take(candidate)
                return machine
            if candidate < self._problem.declared:
                ledger.switch_off(machine)
            else:
                ledger.pop_machine()
        return None

    def _cover(self, domain: str, machines: Sequence[int], *, grow: bool) -> dict[int, int]:
        """Find this loss a fallback, starting from the one it had. Return the replicas that it lacks, by workload."""
        ledger, duty, known = self._ledger, self._duty, self._fallbacks.get(domain, ())
        with without(ledger, machines) as lost:
            found, unmet = refill(ledger, duty.wants(lost), duty.may_start, self._keep_going, known)
            stuck = []
            while grow and unmet and self._keep_going():
                if (spare := self._add_one(found, machines, unmet)) is None:
                    stuck.append(unmet.pop(0))
                else:
                    unmet = found.fill(spare, unmet)
            missing = {want.workload: want.replicas - ledger.totals[want.workload] for want in (*stuck, *unmet)}
            missing = {workload: count for workload, count in missing.items() if count > 0}
            if not missing:
                self._fallbacks[domain] = list(found.placed)
            found.undo()
        return missing

    def grow(self) -> bool:
        """Cover every loss. A spare spoils no fallback, but a move may, so after one the round starts again."""
        over, cleared = self._rule.over, set[int]()
        for _ in range(_MOST_ROUNDS):
            moved = False
            for domain, machines in heaviest_first(self._ledger, over).items():
                # A loss takes with it the spares that its domain has gained since.
                lost = machines if over == "machine" else domains_on(self._ledger, over)[domain]
                if missing := self._cover(domain, lost, grow=True):
                    standing = self._ledger.to_layout(release_empty=False)
                    layout = clear_room(self._problem, standing, lost, missing, cleared, self._keep_going)
                    if layout is None:
                        return False
                    self._ledger, moved = Ledger(self._problem, layout, end_state=False), True
                    self._duty = Duty(self._ledger, self._rule)
            if not moved:
                return True
        return False

    def prune(self) -> None:
        """Switch off each empty machine, the dearest first, that every loss can now do without."""
        ledger, problem = self._ledger, self._problem
        domains = domains_on(ledger, self._rule.over)
        empty = [
            machine
            for machine in np.flatnonzero(ledger.on & problem.releasable[ledger.candidates]).tolist()
            if problem.is_daemon[list(ledger.guests[machine])].all()
        ]
        for machine in sorted(empty, key=lambda machine: -problem.pricing.list_price[ledger.candidates[machine]]):
            if not self._keep_going():
                break
            daemons = ledger.switch_off(machine)
            users = [name for name, replicas in self._fallbacks.items() if any(each[1] == machine for each in replicas)]
            left = ((name, [each for each in domains[name] if ledger.on[each]]) for name in users)
            if any(self._cover(name, machines, grow=False) for name, machines in left):
                ledger.on[machine] = True
                for daemon in daemons:
                    ledger.add(*daemon)

    def result(self) -> Layout | None:
        """Return the layout as it stands, audited, with its fallbacks replayed and so checked."""
        ledger, problem, over = self._ledger, self._problem, self._rule.over
        layout = ledger.to_layout(release_empty=False)
        if audit(problem, layout).broken:
            return None
        # Bought machines that were switched off again are gone, and those after them have new numbers and names.
        number = (np.cumsum(ledger.on | (np.arange(len(ledger.on)) < problem.declared)) - 1).tolist()
        renamed = dict(zip(domains_on(ledger, over), domains_on(Ledger(problem, layout), over), strict=True))
        known = {
            renamed[domain]: [(workload, number[machine], devices) for workload, machine, devices in replicas]
            for domain, replicas in self._fallbacks.items()
            if domain in renamed
        }
        return with_fallbacks(problem, replace(layout, fallbacks=known), lambda: True)


def add_spares(problem: Problem, layout: Layout, keep_going: Callable[[], bool]) -> Layout | None:
    """Return the layout with spare machines and a fallback for every loss, or None if no way was found.

    Replicas move only to spread a quorum, or to leave room where no spare helps. The result has passed `audit`. Once
    `keep_going` turns false, a result in hand is still checked and returned, in the time of one `with_fallbacks`.
    """
    rule = problem.survival
    if rule is None:
        return layout
    spread = spread_quorums(problem, rule, layout, keep_going)
    if spread is None:
        return None
    spares = _Spares(problem, rule, spread, keep_going)
    if not spares.grow():
        return None
    spares.prune()
    return spares.result()
