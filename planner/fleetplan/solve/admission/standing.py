"""First fit on a fleet as it stands. Its ledger is built once and lent to one caller at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock

import numpy as np

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.resolve.memo import per_object
from fleetplan.problem.layout import running_layout
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.placement.transaction import Transaction
from fleetplan.problem.primitives import Bools
from fleetplan.problem.problem import Problem, compile_fleet
from fleetplan.problem.rules.vetoes import split_filters
from fleetplan.solve.admission.compatibility import layered_fleet
from fleetplan.solve.admission.own_rules import AdmittingFit
from fleetplan.solve.survive.guard import SurvivalGuard
from fleetplan_models.custom import CustomFilter
from fleetplan_models.fleet import Fleet


def _standing(problem: Problem) -> tuple[Ledger, SurvivalGuard | None, RLock]:
    guard = SurvivalGuard(problem, problem.survival) if problem.survival else None
    return Ledger(problem, running_layout(problem)), guard, RLock()


@per_object
def _shared(fleet: Fleet) -> tuple[Ledger, SurvivalGuard | None, RLock]:
    return _standing(compile_fleet(fleet))


def group_candidates(problem: Problem, group: str | None) -> Bools | None:
    """Return the machines of a sovereign group, and the offers that would join it."""
    if group is None:
        return None
    if not any(offer.sovereign_group == group for offer in problem.fleet.offers):
        problem.fleet.find_group(group)
    return np.array([candidate.sovereign_group == group for candidate in problem.candidates], dtype=np.bool_)


@contextmanager
def standing_fit(
    fleet: Fleet,
    workloads: Sequence[str],
    *,
    group: str | None = None,
    buy: bool = False,
    constraints: str | None = None,
    provider_constraints: str | None = None,
) -> Iterator[AdmittingFit]:
    """Lend first fit for these workloads, with one more layer on each if given. All it places is undone after."""
    resolved = layered_fleet(fleet, workloads, constraints, provider_constraints)
    vetoes: Sequence[CustomFilter] = ()
    # Custom filters are asked afresh on every call, since what they consult may have changed.
    if any(isinstance(rule, CustomFilter) for rule in fleet.rules):
        resolved, vetoes = split_filters(resolved, [*map(resolved.find_workload, workloads)])
    ledger, guard, lock = _shared(fleet) if resolved is resolve_fleet(fleet) else _standing(Problem(resolved))
    with lock, Transaction(ledger):
        allowed = group_candidates(ledger.problem, group)
        yield AdmittingFit(ledger, vetoes, allowed=allowed, buy=buy, guard=guard)
