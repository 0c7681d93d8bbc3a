"""The bill before and after a plan, and whom each part of it is for."""

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import partial

from fleetplan.operations.cost.account import Account, Parts
from fleetplan.operations.cost.charges import charges_by
from fleetplan.operations.cost.money import money, money_parts
from fleetplan.operations.cost.usage import Usage
from fleetplan.problem.layout import Layout, running_layout
from fleetplan.problem.problem import Problem
from fleetplan_models.commitments import Reservation
from fleetplan_models.cost import (
    CommitmentUse,
    CostChange,
    CostReport,
    Use,
    UseChange,
)
from fleetplan_models.machine import HOURS_PER_MONTH


def _breakdown(before: Account, after: Account, split: Callable[[Account], Parts]) -> dict[str, CostChange]:
    """Return the parts that cost anything in either state, the dearest first."""
    old, new, zero = money_parts(split(before)), money_parts(split(after)), Decimal(0)
    changes = {name: CostChange(before=old.get(name, zero), after=new.get(name, zero)) for name in old | new}
    charged = [name for name, change in changes.items() if change.before or change.after]
    charged.sort(key=lambda name: (-changes[name].after, -changes[name].before, name))
    return {name: changes[name] for name in charged}


def _commitments(problem: Problem, before: Account, after: Account) -> Iterator[CommitmentUse]:
    reservations = zip(before.reservations, after.reservations, strict=True)
    spends = zip(before.spends, after.spends, strict=True)
    for commitment in problem.fleet.spec.commitments:
        if isinstance(commitment, Reservation):
            old, new = next(reservations)
            yield CommitmentUse(
                kind="reservation",
                name=commitment.title,
                instance_type=commitment.instance_type,
                zone=commitment.zone,
                before=old,
                after=new,
            )
        else:
            old, new = next(spends)
            yield CommitmentUse(
                kind="spend", name=commitment.title, provider=commitment.provider, before=old, after=new
            )


def _use_by_zone(before: Mapping[str, Use], after: Mapping[str, Use]) -> dict[str, UseChange]:
    nothing = Use(machines=0, replicas=0, shares={})
    return {zone: UseChange(before=before.get(zone, nothing), after=use) for zone, use in sorted(after.items())}


def cost_report(problem: Problem, layout: Layout) -> CostReport:
    """Compare the bill of the fleet as it stands with that of an end state.

    Args:
        problem: What was planned.
        layout: The end state.
    """
    running = running_layout(problem)
    before, after = Account(problem, running, as_it_stands=True), Account(problem, layout)
    usage = Usage(problem, layout)
    return CostReport(
        currency=problem.fleet.spec.currency,
        hourly=CostChange(before=money(before.total), after=money(after.total)),
        monthly=CostChange(before=money(before.total * HOURS_PER_MONTH), after=money(after.total * HOURS_PER_MONTH)),
        by_provider=_breakdown(before, after, Account.by_provider),
        by_type=_breakdown(before, after, Account.by_type),
        by_service=_breakdown(before, after, partial(charges_by, by="service")),
        commitments=tuple(_commitments(problem, before, after)),
        stranded=usage.stranded(),
        use_by_zone=_use_by_zone(Usage(problem, running).by_zone(), usage.by_zone()),
    )
