"""Find the replacements for one failure, by several attempts."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from fleetplan.problem.layout import Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.ordering import placing_rank
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.solve.survive.replacer import Attempt, Conditions, KeepGoing, Replacer, Target

# Attempts are cheap on a small loss, so it gets more of them: about this many pairs of workload and machine in all.
_ATTEMPT_PAIRS = 100_000
# Placing one replica costs as much as looking at this many machines. On more, next fit is tried first.
_MACHINES_PER_PLACEMENT = 300
_FEWEST_ATTEMPTS = 2
_MOST_ATTEMPTS = 16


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
