"""How many more replicas of a workload fit with nothing moved."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from fleetplan.explainer.binding import binding_causes
from fleetplan.explainer.causes import located
from fleetplan.problem.layout import Layout, Replica, running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import declared_minimum
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.problem import Problem
from fleetplan.problem.rules.survival import SOURCE
from fleetplan.problem.staying import rank_within
from fleetplan.problem.tallies import AffinityRow, ShareLimitRow, SpreadRow
from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.clock import Clock
from fleetplan.solve.survive.guard import SurvivalGuard
from fleetplan_models.conflict import Cause

# A spread or a spot share may refuse one more replica and yet take several.
_MOST_AT_ONCE = 12


class Filled(NamedTuple):
    """A fleet with as many replicas added as would fit.

    Attributes:
        more: How many were added.
        binds: The rules that stop the next.
        layout: The placement with them.
        full: False if it stopped for want of time, or at the most that was asked.
    """

    more: int
    binds: tuple[Cause, ...]
    layout: Layout
    full: bool


def _interleaved(ledger: Ledger, workload: int) -> list[int]:
    """Order the machines so that each spread's domains take turns."""
    machines = ledger.open_machines(workload)
    tallies = ledger.problem.tallies
    scopes = [tallies.all[row.tally].scope for row in ledger.rows[workload].spreads]
    turns = [rank_within(scope.of_candidate[ledger.candidates[machines]]) for scope in scopes if not scope.per_machine]
    order: list[int] = machines[np.lexsort([machines, *turns])].tolist()
    return order


def _may_open(ledger: Ledger, workload: int, machine: int) -> bool:
    """Tell whether more replicas elsewhere could let this machine take one."""
    blockers = list(ledger.blockers(workload, machine))
    if not blockers:
        # `survive` refused it, which more replicas mend only for a quorum.
        return ledger.problem.workloads[workload].spec.quorum
    return all(isinstance(each, SpreadRow | ShareLimitRow | AffinityRow) for each in blockers)


def _strides(ledger: Ledger, workload: int) -> set[int]:
    """Return the numbers of further replicas with which a spread or a share limit might hold again."""
    rows = ledger.rows[workload]
    strides = {len(spread.domains) for spread in rows.spreads if spread.rule.max_skew == 0}
    if strides or rows.share_limits or any(spread.rule.quorum for spread in rows.spreads):
        strides.update(range(2, _MOST_AT_ONCE))
    strides.update(spread.rule.min_domains - ledger.totals[workload] for spread in rows.spreads)
    return strides


def _several_at_once(fit: AdmittingFit, workload: int, most: int) -> bool:
    ledger = fit.ledger
    total = ledger.totals[workload]
    for stride in sorted(_strides(ledger, workload)):
        if not 1 < stride <= most - total:
            continue
        with Transaction(ledger) as together:
            ledger.minimum[workload] = total + stride
            done = fit.fill_to(workload, total + stride)
            ledger.minimum[workload] = 0
            if done:
                together.commit()
                return True
    return False


class _Filler:
    """Round robin: offer each machine one replica in turn, until none fits.

    Attributes:
        checkpoints: After each step, how many replicas the fit had placed. Every rule but `survive` held then.
    """

    def __init__(self, fit: AdmittingFit, workload: int, most: int, clock: Clock) -> None:
        self.checkpoints = [len(fit.placed)]
        self._fit = fit
        self._totals = fit.ledger.totals
        self._workload = workload
        self._most = most
        self._clock = clock

    @property
    def _goes_on(self) -> bool:
        return self._totals[self._workload] < self._most and self._clock.left > 0

    def _one_on_each(self, machines: list[int]) -> list[int]:
        """Return the machines that may yet take another."""
        hopeful = []
        for machine in takewhile(lambda _: self._goes_on, machines):
            if placed := self._fit.place_on(self._workload, machine):
                self.checkpoints.append(len(self._fit.placed))
            if placed or _may_open(self._fit.ledger, self._workload, machine):
                hopeful.append(machine)
        return hopeful

    def run(self) -> bool:
        """Return whether it stopped because no more fit."""
        machines = _interleaved(self._fit.ledger, self._workload)
        while self._goes_on:
            before = self._totals[self._workload]
            machines = self._one_on_each(machines)
            if self._totals[self._workload] == before:
                if not _several_at_once(self._fit, self._workload, self._most):
                    return self._clock.left > 0
                self.checkpoints.append(len(self._fit.placed))
        return False


def _head_start(ledger: Ledger, guard: SurvivalGuard, workload: int, most: int, clock: Clock) -> list[Replica]:
    """Fill up with no regard for `survive`, and bisect for the most of those replicas that it allows."""
    fit = AdmittingFit(ledger, (), allowed=None, buy=False)
    filler = _Filler(fit, workload, most, clock)
    with Transaction(ledger):
        filler.run()
        placed = list(fit.placed)

    def is_too_many(checkpoint: int) -> bool:
        count = ledger.totals[workload] + len([each for each, _, _ in placed[:checkpoint] if each == workload])
        wanted = max(count, declared_minimum(ledger.problem.workloads[workload]))
        return guard.shortfall(ledger.candidates, placed[:checkpoint], {workload: wanted}) is not None

    return placed[: filler.checkpoints[bisect_left(filler.checkpoints, True, lo=1, key=is_too_many) - 1]]


def _survival_causes(fit: AdmittingFit, workload: int) -> Iterator[Cause]:
    """Yield `survive`, if it is what keeps a replica off a machine that has room."""
    for machine in fit.ledger.open_machines(workload).tolist():
        for verdict in fit.vetoed(workload, machine):
            message = f"survive blocks the machines with room, as on {fit.problem.candidates[machine].name}"
            yield located(fit.problem.fleet.spec, SOURCE, f"{message}: {verdict.reason}")
            return


def fill_up(standing: Problem, workload: int, most: int, clock: Clock) -> Filled:
    """Add replicas, round robin, until none fits. Partners come along, within their own counts.

    Args:
        standing: The rules, with what runs. Under `survive`, every replica of the workload must be regained.
        workload: Whose replicas to add.
        most: The count at which to stop.
        clock: The time that it may take.
    """
    ledger = Ledger(standing, running_layout(standing))
    # With no minimum to reach, each replica must leave the spreads valid, not merely attainable.
    ledger.minimum[workload] = 0
    running = ledger.totals[workload]
    guard = SurvivalGuard(standing, standing.survival, lambda: clock.left > 0) if standing.survival else None
    fit = AdmittingFit(ledger, (), allowed=None, buy=False, guard=guard)
    fit.scaling = workload
    for replica in _head_start(ledger, guard, workload, most, clock) if guard else ():
        fit.add(*replica)
    full = _Filler(fit, workload, most, clock).run()
    binds = (*_survival_causes(fit, workload), *binding_causes(ledger, workload)) if full else ()
    return Filled(ledger.totals[workload] - running, binds, ledger.to_layout(release_empty=False), full)
