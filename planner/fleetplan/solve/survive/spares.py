"""Keep on, or buy, the cheapest further machines that give every loss a fallback."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Survival
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.clearing import clear_room
from fleetplan.solve.survive.domains import domains_on, heaviest_first, losing
from fleetplan.solve.survive.fallbacks import Recovery, with_fallbacks
from fleetplan.solve.survive.quorums import spread_quorums
from fleetplan.solve.survive.replacement import KeepGoing, Replacer, Target
from fleetplan.solve.survive.spare_choice import SpareChooser

_MOST_ROUNDS = 20


class _SpareCover:
    """Greedy covering with reverse deletion: add spares loss by loss, then drop those that later ones made needless."""

    def __init__(self, problem: Problem, rule: Survival, layout: Layout, keep_going: KeepGoing) -> None:
        self._problem = problem
        self._rule = rule
        self._keep_going = keep_going
        self._chooser = SpareChooser(problem, rule)
        self._fallbacks: dict[str, list[Replica]] = {}
        self._start_from(layout)

    def _start_from(self, layout: Layout) -> None:
        self._ledger = Ledger(self._problem, layout, end_state=False)
        self._recovery = Recovery(self._ledger, self._rule, self._keep_going)

    def _switch_on(self, candidate: int) -> int | None:
        """Keep a released machine, or buy an offer. Return the machine, or None if its daemons do not fit."""
        ledger = self._ledger
        machine = candidate if candidate < self._problem.declared else ledger.append_machine(candidate)
        return machine if ledger.switch_on(machine) else None

    def _add_spare(self, replacer: Replacer, lost: Sequence[int], unmet: Sequence[Target]) -> int | None:
        """Switch on one more machine, which takes a replica of the first target. Return it, if there is one."""
        workload = unmet[0].workload
        one_more = Target(workload, self._ledger.totals[workload] + 1)
        for candidate in self._chooser.choices(self._ledger, lost, unmet):
            if not self._keep_going():
                break
            with Transaction(self._ledger) as trial:
                machine = self._switch_on(candidate)
                if machine is not None and replacer.reach_greedily(one_more):
                    trial.commit()
                    self._chooser.record(candidate)
                    return machine
        return None

    def _add_spares(self, replacer: Replacer, lost: Sequence[int], unmet: list[Target]) -> list[int]:
        """Add spares until no unmet target is helped by one. Return their candidates."""
        spares = []
        while unmet and self._keep_going():
            spare = self._add_spare(replacer, lost, unmet)
            if spare is None:
                unmet = unmet[1:]
            else:
                spares.append(int(self._ledger.candidates[spare]))
                unmet = replacer.fill_machine(spare, unmet)
        return spares

    def _cover(self, domain: str, machines: Sequence[int], *, grow: bool) -> dict[int, int]:
        """Find this loss a fallback, starting from the one it had. Return the replicas that it lacks, by workload."""
        ledger = self._ledger
        with losing(ledger, machines) as lost:
            replacer, unmet = self._recovery.replace(lost, self._fallbacks.get(domain, ()))
            spares = self._add_spares(replacer, machines, unmet) if grow else []
            missing = {target.workload: count for target in unmet if (count := target.missing(ledger))}
            if not missing:
                self._fallbacks[domain] = list(replacer.placed)
        # The spares were rolled back with the loss. In the same order, they get the same numbers.
        for candidate in spares:
            self._switch_on(candidate)
        return missing

    def grow(self) -> bool:
        """Cover every loss. A spare spoils no fallback, but a move may, so after one the round starts again."""
        over = self._rule.over
        cleared: set[int] = set()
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
                    self._start_from(layout)
                    moved = True
            if not moved:
                return True
        return False

    def _can_do_without(self, spare: int, domains: dict[str, list[int]]) -> bool:
        """Tell whether each loss that falls back on a spare, which is off by now, has another fallback."""
        for domain, replicas in list(self._fallbacks.items()):
            if any(machine == spare for _, machine, _ in replicas):
                lost = [machine for machine in domains[domain] if self._ledger.on[machine]]
                if self._cover(domain, lost, grow=False):
                    return False
        return True

    def prune(self) -> None:
        """Switch off each empty machine, the dearest first, that every loss can now do without."""
        ledger, problem = self._ledger, self._problem
        domains = domains_on(ledger, self._rule.over)
        releasable = np.flatnonzero(ledger.on & problem.releasable[ledger.candidates]).tolist()
        price = problem.pricing.list_price[ledger.candidates]
        for spare in sorted(filter(ledger.is_empty, releasable), key=lambda machine: -price[machine]):
            if not self._keep_going():
                break
            with Transaction(ledger) as release:
                ledger.switch_off(spare)
                if self._can_do_without(spare, domains):
                    release.commit()

    def _renumbered_fallbacks(self, layout: Layout) -> dict[str, list[Replica]]:
        """Bought machines that were switched off again are gone, so those after them have new numbers and names."""
        ledger, over = self._ledger, self._rule.over
        remains = ledger.on.copy()
        remains[: self._problem.declared] = True
        number = (np.cumsum(remains) - 1).tolist()
        renamed = dict(zip(domains_on(ledger, over), domains_on(Ledger(self._problem, layout), over), strict=True))
        return {
            renamed[domain]: [(workload, number[machine], devices) for workload, machine, devices in replicas]
            for domain, replicas in self._fallbacks.items()
            if domain in renamed
        }

    def result(self) -> Layout | None:
        """Return the layout as it stands, audited, with its fallbacks replayed and so checked."""
        layout = self._ledger.to_layout(release_empty=False)
        if audit(self._problem, layout).broken:
            return None
        known = self._renumbered_fallbacks(layout)
        return with_fallbacks(self._problem, replace(layout, fallbacks=known), lambda: True)


def add_spares(problem: Problem, layout: Layout, keep_going: KeepGoing) -> Layout | None:
    """Return a layout with spare machines and a fallback for every loss, or None if no way was found.

    Replicas move only to spread a quorum, or to leave room where no spare helps. The result has passed `audit`.

    Args:
        problem: The rules.
        layout: A layout that keeps all but `survive`.
        keep_going: Turns false when time is up. A result in hand is then still checked and returned, in the time of
            one `with_fallbacks`.
    """
    rule = problem.survival
    if rule is None:
        return layout
    spread = spread_quorums(problem, rule, layout, keep_going)
    if spread is None:
        return None
    cover = _SpareCover(problem, rule, spread, keep_going)
    if not cover.grow():
        return None
    cover.prune()
    return cover.result()
