"""Keep on, or buy, the cheapest further machines that give every loss a fallback."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fleetplan.problem.audit import audit
from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Loss, PoolMinimum, Survival
from fleetplan.problem.problem import Problem
from fleetplan.problem.start_skew import start_spreads
from fleetplan.problem.supply import machines_lacking
from fleetplan.solve.survive.clearing import clear_room
from fleetplan.solve.survive.domains import heaviest_first, losses_of
from fleetplan.solve.survive.fallbacks import known_fallback, with_fallbacks
from fleetplan.solve.survive.further_machines import switch_on
from fleetplan.solve.survive.levelling import level_spreads
from fleetplan.solve.survive.quorums import spread_quorums
from fleetplan.solve.survive.recovery import Recovery
from fleetplan.solve.survive.replacer import KeepGoing, Replacer, Target
from fleetplan.solve.survive.spare_choice import SpareChooser

_MOST_ROUNDS = 20


def _empty_machines_matter(problem: Problem) -> bool:
    """Tell whether adding or dropping a spare can spoil a fallback that does not use it: by its domain or daemons."""
    tallies = problem.tallies
    counting_daemons = (tallies.all[tally] for daemon in problem.daemons for tally, _ in tallies.counting[daemon])
    return bool(start_spreads(problem)) or not all(tally.scope.per_machine for tally in counting_daemons)


class _SpareCover:
    """Greedy covering with reverse deletion: add spares loss by loss, then drop those that later ones made needless."""

    def __init__(
        self, problem: Problem, rule: Survival, layout: Layout, keep_going: KeepGoing, noise: np.random.Generator | None
    ) -> None:
        self._problem = problem
        self._rule = rule
        self._keep_going = keep_going
        self._noise = noise
        self._obligations = Obligations(problem, rule)
        self._chooser = SpareChooser(problem, self._obligations, noise)
        # The machines that were cleared for a replacement, and so take no evicted replica.
        self._cleared: set[int] = set()
        self._start_from(layout)
        self._fallbacks: dict[Loss, list[Replica]] = {}

    def recall(self, layout: Layout) -> None:
        """Start each loss from the fallback that an earlier layout had for it."""
        machines = len(self._ledger.candidates)
        for loss in self._losses:
            known = known_fallback(layout, self._obligations.name(loss))
            self._fallbacks[loss] = [(each, machine, devices) for each, machine, devices in known if machine < machines]

    def _start_from(self, layout: Layout) -> None:
        self._ledger = Ledger(self._problem, layout, end_state=False)
        self._recovery = Recovery(self._ledger, self._obligations, self._keep_going)
        self._losses = heaviest_first(self._ledger, self._rule.keys)

    def _add_spare(self, replacer: Replacer, loss: Loss, unmet: Sequence[Target]) -> int | None:
        """Switch on one more machine, which takes a replica of the first target. Return it, if there is one."""
        workload = unmet[0].workload
        one_more = Target(workload, self._ledger.totals[workload] + 1)
        for candidate in self._chooser.choices(self._ledger, loss, self._losses[loss], unmet):
            if not self._keep_going():
                break
            with Transaction(self._ledger) as trial:
                machine = switch_on(self._ledger, candidate)
                if machine is not None and replacer.reach_greedily(one_more):
                    trial.commit()
                    self._chooser.record(loss.key, candidate)
                    return machine
        return None

    def _add_spares(self, replacer: Replacer, loss: Loss, unmet: list[Target]) -> list[int]:
        """Add spares until no unmet target is helped by one. Return their candidates."""
        spares = []
        while unmet and self._keep_going():
            spare = self._add_spare(replacer, loss, unmet)
            if spare is None:
                unmet = unmet[1:]
            else:
                spares.append(int(self._ledger.candidates[spare]))
                unmet = replacer.fill_machine(spare, unmet)
        return spares

    def _cover(self, loss: Loss, *, grow: bool) -> dict[int, int] | None:
        """Find a loss a fallback, starting from the one it had.

        Returns:
            The replicas that it lacks, by workload; or None if a quorum or a set falls, which no room mends.
        """
        ledger = self._ledger
        machines = [machine for machine in self._losses[loss] if ledger.on[machine]]
        with self._recovery.after(loss, machines, self._fallbacks.get(loss, ())) as (replacer, unmet, fallen):
            if fallen:
                return None
            spares = self._add_spares(replacer, loss, unmet) if grow else []
            missing = {target.workload: count for target in unmet if (count := target.missing(ledger))}
            if not missing:
                self._fallbacks[loss] = list(replacer.placed)
        # The spares were rolled back with the loss. In the same order, they get the same numbers.
        for candidate in spares:
            switch_on(ledger, candidate)
        if spares:
            self._losses |= losses_of(ledger, self._rule.keys)
        return missing

    def _make_way(self, loss: Loss, missing: dict[int, int]) -> bool:
        standing = self._ledger.to_layout(release_empty=False)
        lost = self._losses[loss]
        layout = clear_room(self._problem, standing, lost, missing, self._cleared, self._keep_going, self._noise)
        if layout is not None:
            self._start_from(layout)
        return layout is not None

    def _level_spreads(self) -> bool:
        """A spare is one more domain of a spread over machines. Return whether replicas moved to even one out."""
        levelled = level_spreads(self._ledger)
        if levelled is not None:
            self._start_from(levelled)
        return levelled is not None

    def grow(self) -> bool:
        """Cover every loss. A move may spoil a fallback, so after one the round starts again."""
        for _ in range(_MOST_ROUNDS):
            moved, machines = False, self._ledger.on.sum()
            for loss in list(self._losses):
                missing = self._cover(loss, grow=True)
                if missing is None or (missing and not self._make_way(loss, missing)):
                    return False
                moved = moved or bool(missing)
            may_be_spoilt = _empty_machines_matter(self._problem) and self._ledger.on.sum() > machines
            if not self._level_spreads() and not moved and not may_be_spoilt:
                return True
        return False

    def _can_do_without(self, spare: int) -> bool:
        """Tell whether the pools, and each loss that falls back on a spare which is off by now, get by without it."""
        on = self._ledger.candidates[self._ledger.on]
        if any(machines_lacking(pool, on) for pool in self._problem.all(PoolMinimum)):
            return False
        for loss in self._losses:
            relies_on_it = any(machine == spare for _, machine, _ in self._fallbacks.get(loss, ()))
            if relies_on_it and self._cover(loss, grow=False) != {}:
                return False
        return True

    def prune(self, last: int | None) -> None:
        """Switch off each empty machine, the dearest first, that every loss can now do without."""
        ledger, problem = self._ledger, self._problem
        releasable = np.flatnonzero(ledger.on & problem.releasable[ledger.candidates]).tolist()
        price = problem.pricing.list_price[ledger.candidates]
        for spare in sorted(filter(ledger.is_empty, releasable), key=lambda each: (each == last, -price[each])):
            if not self._keep_going():
                break
            with Transaction(ledger) as release:
                ledger.switch_off(spare)
                if self._can_do_without(spare):
                    release.commit()

    def _renumbered_fallbacks(self, layout: Layout) -> dict[str, list[Replica]]:
        """Bought machines that were switched off again are gone, so those after them have new numbers and names."""
        ledger, keys = self._ledger, self._rule.keys
        remains = ledger.on.copy()
        remains[: self._problem.declared] = True
        number = (np.cumsum(remains) - 1).tolist()
        old_losses = losses_of(ledger, keys)
        new_losses = old_losses if remains.all() else losses_of(Ledger(self._problem, layout), keys)
        renamed = zip(old_losses, new_losses, strict=True)
        return {
            self._obligations.name(new): [
                (workload, number[machine], devices) for workload, machine, devices in self._fallbacks.get(old, ())
            ]
            for old, new in renamed
        }

    def result(self) -> Layout | None:
        """Return the layout as it stands, audited, with its fallbacks."""
        layout = self._ledger.to_layout(release_empty=False)
        if audit(self._problem, layout).broken:
            return None
        layout = replace(layout, fallbacks=self._renumbered_fallbacks(layout))
        return with_fallbacks(self._problem, layout, lambda: True) if _empty_machines_matter(self._problem) else layout


def add_spares(
    problem: Problem,
    layout: Layout,
    keep_going: KeepGoing,
    *,
    noise: np.random.Generator | None = None,
    favoured: int | None = None,
) -> Layout | None:
    """Return a layout with spare machines and a fallback for every loss, or None if no way was found.

    Replicas move only to spread a quorum, to leave room where no spare helps, or to keep a spread over machines even.
    The result has passed `audit`.

    Args:
        problem: The rules.
        layout: A layout that keeps all but `survive`. Its own fallbacks are tried first, so they may be stale.
        keep_going: Turns false when time is up. A result in hand is then still checked and returned, in the time of
            at most one `with_fallbacks`.
        noise: Perturbs the greedy choices.
        favoured: An empty machine that is switched off only if the others that can go are gone.
    """
    rule = problem.survival
    if rule is None:
        return layout
    spread = None if rule.fallen_voters else spread_quorums(problem, rule, layout, keep_going)
    if spread is None:
        return None
    cover = _SpareCover(problem, rule, spread, keep_going, noise)
    cover.recall(layout)
    if not cover.grow():
        return None
    cover.prune(last=favoured)
    return cover.result()
