"""Which rules stop the next replica of a workload, summed up over the machines that are on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fleetplan.explainer.causes import located
from fleetplan.explainer.statements import title_of
from fleetplan.problem.ledger import Blocker, Ledger, source_of
from fleetplan.problem.primitives import Resource, Source
from fleetplan.problem.problem import OPEN
from fleetplan.problem.verdicts import verdict
from fleetplan_models.conflict import Cause
from fleetplan_models.words import counted


class _Block(NamedTuple):
    """One rule blocking one machine."""

    machine: int
    blocker: Blocker
    # How many other rules block that machine too.
    others: int


def _blocks_by_rule(ledger: Ledger, workload: int) -> list[list[_Block]]:
    problem = ledger.problem
    is_open = ledger.on & (problem.access[problem.profile[workload], ledger.candidates] == OPEN)
    blocks: dict[Source, list[_Block]] = defaultdict(list)
    for machine in np.flatnonzero(is_open if is_open.any() else ledger.on).tolist():
        found = (ledger.to_blame(blocker, workload, machine) for blocker in ledger.blockers(workload, machine))
        blockers = {source_of(blocker): blocker for blocker in found}
        for source, blocker in blockers.items():
            blocks[source].append(_Block(machine, blocker, others=len(blockers) - 1))
    return list(blocks.values())


def _importance(blocks: Sequence[_Block]) -> tuple[int, int]:
    alone = [block for block in blocks if not block.others]
    return len(alone), len(blocks)


def _cause(ledger: Ledger, workload: int, blocks: Sequence[_Block]) -> Cause:
    machine, blocker, _ = min(blocks, key=lambda block: block.others)
    example, source = verdict(ledger, workload, machine, blocker), source_of(blocker)
    candidate = ledger.problem.candidates[ledger.candidates[machine]]
    what = f"{source.rule} ({example.resource})" if isinstance(blocker, Resource) else source.rule
    message = f"{what} blocks {counted(len(blocks), 'machine')}, as on {title_of(candidate)}: {example.reason}"
    return located(ledger.problem.fleet.spec, source, message)


def binding_causes(ledger: Ledger, workload: int) -> tuple[Cause, ...]:
    """Return the rules that block it, first the one that is most often alone. Filters count only if none is passed."""
    by_importance = sorted(_blocks_by_rule(ledger, workload), key=_importance, reverse=True)
    return tuple(_cause(ledger, workload, blocks) for blocks in by_importance)
