"""Which rules stop the next replica of a workload, summed up over the machines that are on."""

from collections import defaultdict

import numpy as np

from fleetplan.explainer.causes import located
from fleetplan.problem.ledger import Blocker, Ledger
from fleetplan.problem.primitives import Devices, Filter, Resource, Source
from fleetplan.problem.problem import OPEN
from fleetplan.problem.verdicts import verdict
from fleetplan_models.conflict import Cause
from fleetplan_models.words import counted


def _source(blocker: Blocker) -> Source:
    return blocker.source if isinstance(blocker, Filter | Resource | Devices) else blocker.rule.source


def binding_causes(ledger: Ledger, workload: int) -> tuple[Cause, ...]:
    """Return the rules that block it, first the one that is most often alone. Filters count only if none is passed."""
    problem = ledger.problem
    is_open = ledger.on & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
    blocked: dict[Source, list[tuple[int, int, Blocker]]] = defaultdict(list)
    for machine in np.flatnonzero(is_open if is_open.any() else ledger.on).tolist():
        blockers = {_source(blocker): blocker for blocker in ledger.blockers(workload, machine)}
        for source, blocker in blockers.items():
            blocked[source].append((len(blockers), machine, blocker))
    causes = []
    for source, found in sorted(blocked.items(), key=lambda pair: (-sum(n == 1 for n, _, _ in pair[1]), -len(pair[1]))):
        _, machine, blocker = min(found, key=lambda each: each[0])
        example, candidate = verdict(ledger, workload, machine, blocker), problem.candidates[ledger.candidates[machine]]
        what = f"{source.rule} ({example.resource})" if isinstance(blocker, Resource) else source.rule
        where = candidate.name or f"a new {candidate.instance_type}"
        message = f"{what} blocks {counted(len(found), 'machine')}, as on {where}: {example.reason}"
        causes.append(located(problem.fleet.spec, source, message))
    return tuple(causes)
