"""Even out the spreads over machines that an empty spare has skewed."""

import numpy as np

from fleetplan.problem.layout import Layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.tallies import SpreadRow


def _move(ledger: Ledger, spread: SpreadRow, fullest: int, emptiest: int) -> bool:
    for member in spread.rule.members:
        if member in ledger.guests[fullest] and not ledger.problem.pinned[member]:
            with Transaction(ledger) as move:
                ledger.remove(*ledger.replicas_of(member, fullest)[-1])
                if ledger.fits(member, emptiest):
                    ledger.add(member, emptiest)
                    move.commit()
                    return True
    return False


def _move_one(ledger: Ledger, spread: SpreadRow) -> bool:
    """Move a replica from the fullest machine to the emptiest, if the two are too far apart."""
    counts = ledger.counts[spread.tally]
    machines = np.flatnonzero(spread.eligible[ledger.candidates] & ledger.on).tolist()
    if not machines:
        return False
    fullest = max(machines, key=lambda machine: counts.get(machine, 0))
    emptiest = min(machines, key=lambda machine: counts.get(machine, 0))
    # A difference of one is only handed on by a move.
    too_far = counts.get(fullest, 0) - counts.get(emptiest, 0) > max(1, spread.rule.max_skew or 0)
    return too_far and _move(ledger, spread, fullest, emptiest)


def level_spreads(ledger: Ledger) -> Layout | None:
    """Move replicas until each hard spread over machines is even, or as far as they fit.

    Returns:
        The ledger's placement, which is not audited; or None if nothing moved.
    """
    moved = False
    for spread in ledger.problem.tallies.spreads:
        rule = spread.rule
        if rule.over == "machine" and rule.weight is None and rule.max_skew is not None:
            while max(ledger.counts[spread.tally].values(), default=0) > rule.max_skew and _move_one(ledger, spread):
                moved = True
    return ledger.to_layout(release_empty=False) if moved else None
