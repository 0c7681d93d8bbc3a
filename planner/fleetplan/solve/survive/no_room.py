"""Why a replacement has no place among the machines that are left."""

from collections import Counter

import numpy as np

from fleetplan.problem.ledger import Ledger
from fleetplan.problem.primitives import Devices, Filter, Resource
from fleetplan.problem.problem import OPEN
from fleetplan_models.words import counted


def why_no_room(ledger: Ledger, workload: int) -> tuple[str, str]:
    """Return the rule that blocks most of the machines open to a workload, and a sentence that counts them all."""
    problem, candidates = ledger.problem, ledger.candidates[ledger.on]
    if not len(candidates):
        return "replicas", "no machine is left"
    barred: Counter[tuple[str, str]] = Counter()
    passing = np.ones(len(candidates), dtype=np.bool_)
    for each in problem.filters[workload]:
        passes = problem.masks.passing(each.test)[candidates]
        barred[each.source.rule, ""] += int((passing & ~passes).sum())
        passing &= passes
    # Each machine counts once, for the first thing that it lacks.
    full: Counter[tuple[str, str]] = Counter()
    hopeful = ledger.on & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
    for column, resource in enumerate(problem.resources):
        short = hopeful & (ledger.free[:, column] < problem.demand[workload, column])
        full[resource.source.rule, f" ({resource.name})"] += int(short.sum())
        hopeful &= ~short
    for machine in np.flatnonzero(hopeful).tolist():
        if (blocker := next(ledger.blockers(workload, machine), None)) is not None:
            source = blocker.source if isinstance(blocker, Filter | Resource | Devices) else blocker.rule.source
            full[source.rule, ""] += 1
    causes = [*(+full).most_common(), *(+barred).most_common()]
    if not causes:
        return "replicas", "no room was found for it together with the other replacements"
    counts = ", ".join(f"{rule}{detail} on {count:,}" for (rule, detail), count in causes)
    return causes[0][0][0], f"of {counted(len(candidates), 'machine')} left, it is blocked by {counts}"
