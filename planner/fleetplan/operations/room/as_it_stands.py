"""How many more replicas of a workload fit with nothing moved."""

from typing import NamedTuple

import numpy as np

from fleetplan.explainer.binding import binding_causes
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.problem import Problem
from fleetplan.problem.staying import rank_within
from fleetplan.problem.tallies import AffinityRow, ShareLimitRow, SpreadRow
from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.clock import Clock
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
    return all(isinstance(each, SpreadRow | ShareLimitRow | AffinityRow) for each in ledger.blockers(workload, machine))


def _strides(ledger: Ledger, workload: int) -> set[int]:
    """Return the numbers of further replicas with which a spread or a share limit might hold again."""
    rows = ledger.rows[workload]
    strides = {len(spread.domains) for spread in rows.spreads if spread.rule.max_skew == 0}
    if strides or rows.share_limits:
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


def _one_on_each(fit: AdmittingFit, workload: int, machines: list[int], most: int) -> list[int]:
    """Offer each machine one replica. Return the machines that may yet take another."""
    hopeful = []
    for machine in machines:
        if fit.ledger.totals[workload] >= most:
            break
        if fit.place_on(workload, machine) or _may_open(fit.ledger, workload, machine):
            hopeful.append(machine)
    return hopeful


def fill_up(standing: Problem, workload: int, most: int, clock: Clock) -> Filled:
    """Add replicas, round robin, until none fits. Partners come along, within their own counts.

    Args:
        standing: The rules, with what runs.
        workload: Whose replicas to add.
        most: The count at which to stop.
        clock: The time that it may take.
    """
    ledger = Ledger(standing, running_layout(standing))
    # With no minimum to reach, each replica must leave the spreads valid, not merely attainable.
    ledger.minimum[workload] = 0
    fit = AdmittingFit(ledger, (), allowed=None, buy=False)
    running = ledger.totals[workload]
    machines = _interleaved(ledger, workload)
    full = False
    while not full and ledger.totals[workload] < most and clock.left:
        before = ledger.totals[workload]
        machines = _one_on_each(fit, workload, machines, most)
        full = ledger.totals[workload] == before and not _several_at_once(fit, workload, most)
    binds = binding_causes(ledger, workload) if full else ()
    return Filled(ledger.totals[workload] - running, binds, ledger.to_layout(release_empty=False), full)
