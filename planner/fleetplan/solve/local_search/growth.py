"""Open more machines for the replicas that lack a good place."""

import numpy as np

from fleetplan.problem.primitives import Bools, Floats, Ints
from fleetplan.problem.problem import OPEN, Problem
from fleetplan.solve.kernels import board as at
from fleetplan.solve.local_search.draft import Draft
from fleetplan.solve.local_search.tables import tables
from fleetplan.solve.presolve.offers import useful_offers
from fleetplan.solve.presolve.sizes import sizes

_MOST_PICKS = 40


def _quota_left(problem: Problem, bought: Ints) -> Ints:
    left = np.full(len(problem.candidates), 2**40)
    for purchase_limit in problem.purchase_limits:
        candidates = list(purchase_limit.candidates)
        left[candidates] = np.minimum(left[candidates], purchase_limit.ceiling - np.isin(bought, candidates).sum())
    return left


def grow(
    problem: Problem,
    draft: Draft,
    needy: Ints,
    lack: Floats,
    price: Floats,
    random: np.random.Generator,
    *,
    preferences: bool,
) -> Draft | None:
    """Open machines of low `price` that suit some of the `needy` replicas, and hold about `lack` between them.

    With `wishes`, only the machines that grant a replica the most will do. Return None if there are none to open.
    """
    size, static = sizes(problem), tables(problem)
    draft = draft.compacted(problem)
    opened, bought = draft.open.copy(), draft.candidates[:0]
    on_offer: Bools = np.zeros(len(problem.candidates), dtype=np.bool_)
    on_offer[useful_offers(problem)] = True
    picks = int(min(len(needy), _MOST_PICKS))
    wanted = np.zeros_like(lack)
    for turn, item in enumerate(random.permutation(needy)[:picks].tolist()):
        workload = draft.workload[item]
        wanted += lack / picks
        if (wanted <= 0).all() and (len(bought) or opened.sum() > draft.open.sum()):
            continue
        suits = (
            size.usable
            & (problem.access[problem.profile[workload]] == OPEN)
            & (size.room >= size.demand[workload]).all(axis=1)
        )
        if preferences and (row := static.kinds[workload, at.WISH]) != at.NONE and suits.any():
            suits &= static.misses[row] <= static.misses[row][suits].min()
        # The share of what is still lacking that each candidate would make up for.
        goal = np.maximum(wanted + lack * (picks - 1 - turn) / picks, size.demand[workload])
        covers = np.where(goal > 0, size.room / np.maximum(goal, 1e-9), 1).min(axis=1, initial=1).clip(1e-9)
        dearness = price / covers * random.uniform(1, 1.1, len(price))
        for _ in range(len(needy) // picks):
            available = on_offer & (
                _quota_left(problem, np.concatenate([draft.candidates[problem.declared :], bought])) > 0
            )
            available[: problem.declared] = ~opened[: problem.declared]
            if not (candidates := np.flatnonzero(available & suits)).size:
                break
            candidate = candidates[np.argmin(dearness[candidates])]
            if candidate < problem.declared:
                opened[candidate] = True
            else:
                bought = np.append(bought, candidate)
            wanted -= size.room[candidate]
            if (wanted <= 0).all():
                break
    return draft.with_machines(opened, bought) if len(bought) or (opened != draft.open).any() else None
