"""A fallback for each loss of a layout: the certificate that it meets `survive`."""

from dataclasses import replace

from fleetplan.problem.layout import Layout, Replica
from fleetplan.problem.ledger import Ledger
from fleetplan.problem.obligations import Obligations
from fleetplan.problem.problem import Problem
from fleetplan.solve.survive.domains import heaviest_first, losses_of
from fleetplan.solve.survive.recovery import Recovery
from fleetplan.solve.survive.replacer import KeepGoing


def known_fallback(layout: Layout, name: str) -> list[Replica]:
    """Return what a layout has on record for a loss, less what is on machines that it no longer has."""
    recorded = (layout.fallbacks or {}).get(name, ())
    return [(workload, machine, devices) for workload, machine, devices in recorded if machine < len(layout.candidates)]


def with_fallbacks(problem: Problem, layout: Layout, keep_going: KeepGoing) -> Layout | None:
    """Return a layout with a fallback for every loss, or None if one could not be found. None is no proof.

    Args:
        problem: The rules.
        layout: A layout that keeps all but `survive`. Its own fallbacks are tried first, so they may be stale.
        keep_going: Turns false when time is up.
    """
    rule = problem.survival
    if rule is None:
        return layout
    ledger = Ledger(problem, layout, end_state=False)
    if rule.fallen_voters or (ledger.on.any() and not all(ledger.totals[workload] for workload in rule.quorums)):
        return None
    obligations = Obligations(problem, rule)
    recovery = Recovery(ledger, obligations, keep_going)
    fallbacks = {}
    for loss, machines in heaviest_first(ledger, rule.keys).items():
        with recovery.after(loss, machines, known_fallback(layout, obligations.name(loss))) as response:
            if response.failed:
                return None
            fallbacks[loss] = list(response.replacer.placed)
    return replace(layout, fallbacks={obligations.name(loss): fallbacks[loss] for loss in losses_of(ledger, rule.keys)})
