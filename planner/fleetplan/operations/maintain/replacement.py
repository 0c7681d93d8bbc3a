"""A round that buys a like machine for each of its own, moves all replicas off those, and releases them."""

from collections.abc import Sequence

import numpy as np

from fleetplan.fleet.resolve.memo import per_object
from fleetplan.operations.maintain.causes import Hindrance
from fleetplan.operations.maintain.round import RoundBuilder
from fleetplan.problem.layout import Replica
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Ints
from fleetplan.problem.problem import Problem
from fleetplan_models.resolved import ResolvedMachine


def _kind(machine: ResolvedMachine) -> tuple[str | None, ...]:
    return machine.instance_type, machine.zone, machine.market, machine.pool


@per_object
def _offers(problem: Problem) -> dict[tuple[str | None, ...], int]:
    return {_kind(offer): candidate for candidate, offer in enumerate(problem.fleet.offers, problem.declared)}


def why_irreplaceable(problem: Problem, machine: int) -> Hindrance | None:
    """Say why no round can replace a machine, whatever runs on it."""
    old = problem.candidates[machine]
    if old.voter:
        return Hindrance("release", f"it is a voter of {old.sovereign_group}, which is never released")
    if not old.releasable:
        kept = "it has keep" if old.keep else "it has something committed" if old.committed else "it has no price"
        return Hindrance("release", f"{kept}, so it is never released")
    if old.instance_type is None:
        return Hindrance("buy", "it has no instance_type, so no like machine is known")
    if _kind(old) not in _offers(problem):
        where = (f" in {old.zone}" if old.zone else " without a zone") + (
            f" to the pool {old.pool}" if old.pool else ""
        )
        return Hindrance("buy", f"no {old.market} {old.instance_type} is on offer{where}")
    return None


class ReplacingRound(RoundBuilder):
    """Greedy packing of one round of replacements. A replica goes to its machine's successor if it can."""

    def _clear(self, machine: int) -> Hindrance | None:
        ledger, offer = self.ledger, _offers(self.problem)[_kind(self.problem.candidates[machine])]
        with Transaction(ledger) as attempt:
            # A pool's limits count the machines at the end, so the old one makes way for the new.
            ledger.set_on(machine, False)
            if limit := next(ledger.purchase_blockers(offer), None):
                return Hindrance(limit.source.rule, f"{limit.source.rule} allows no further machine like it")
            if not ledger.switch_on(ledger.append_machine(offer)):
                return Hindrance("capacity", "its daemons do not fit on a new machine of its type")
            if (blocker := self._empty(machine, spare_movable=False)) is not None:
                workload = self.problem.workloads[blocker]
                if workload.movable:
                    return Hindrance("waves", f"no safe move was found for {workload.name}", workload.name)
                return Hindrance("movable", f"{workload.name} is not movable", workload.name)
            ledger.switch_off(machine)
            attempt.commit()
        return None

    def _not_spared(self, replicas: Sequence[Replica], spare_movable: bool) -> Sequence[Replica]:
        return replicas

    def _lateness(self, machines: Ints) -> Ints:
        """The newest machine comes first, and the declared ones last."""
        is_new = machines >= self.problem.declared
        first = self._rank.min(initial=0)
        return np.where(is_new, first - machines, self._rank[np.where(is_new, 0, machines)])
