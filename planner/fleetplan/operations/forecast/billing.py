"""A period's usage under other commitments than it was planned with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.fleet.state.basis import basis_of
from fleetplan.operations.cost.report import cost_report
from fleetplan.operations.forecast.month import Planned
from fleetplan.operations.plan.assemble import check
from fleetplan.problem.naming import layout_of
from fleetplan.problem.pricing import Bill, Pricing
from fleetplan.problem.problem import compile_fleet
from fleetplan.problem.tariffs import Tariff
from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.plan import Plan


def pricing_of(planned: Planned, commitments: Sequence[Commitment], tariffs: Iterable[Tariff]) -> Pricing:
    """Return the prices of some tariffs in one period's fleet, under exactly these commitments."""
    fleet = resolve_fleet(planned.solved)
    return Pricing(replace(fleet, spec=fleet.spec.model_copy(update={"commitments": tuple(commitments)})), tariffs)


class Cover(NamedTuple):
    """What one commitment does in one hour.

    Attributes:
        paid: What it costs.
        used: The part of that which is used.
        covered: The list prices that it pays for.
    """

    paid: Fraction
    used: Fraction
    covered: Fraction


class HourlyBill(NamedTuple):
    """An hour of one period.

    Attributes:
        total: Its cost.
        on_demand: The list prices of its machines, spot machines aside.
        covers: For each commitment, what it does.
    """

    total: Fraction
    on_demand: Fraction
    covers: list[Cover]


def _reserved(pricing: Pricing, bill: Bill, index: int) -> Cover:
    deal, taken = pricing.reservations[index], bill.reserved[index]
    used = sum(machines * pricing.reservable[index][tariff] for tariff, machines in taken.items())
    covered = sum((machines * pricing.tariffs[tariff].price for tariff, machines in taken.items()), Fraction(0))
    return Cover(deal.span[0] * deal.rate, used * deal.rate, covered)


def _spent(pricing: Pricing, bill: Bill, index: int) -> Cover:
    covered = sum(bill.spent[index].values(), Fraction(0))
    return Cover(bill.spend[index], covered * (1 - Fraction(pricing.spends[index].discount)), covered)


def hourly_bill(planned: Planned, usage: Mapping[Tariff, int], held: Sequence[Commitment]) -> HourlyBill:
    """Return the exact bill of a period's usage, under the commitments that are held and then its own fixed ones."""
    commitments = [*held, *planned.fleet.commitments]
    pricing = pricing_of(planned, commitments, usage)
    bill = pricing.bill(dict(enumerate(usage.values())), pricing.least_commit)
    reserved = (_reserved(pricing, bill, index) for index in range(len(pricing.reservations)))
    spent = (_spent(pricing, bill, index) for index in range(len(pricing.spends)))
    covers = [next(reserved if isinstance(deal, Reservation) else spent) for deal in commitments]
    on_demand = sum((tariff.price * count for tariff, count in usage.items() if not tariff.spot), Fraction(0))
    return HourlyBill(bill.total, on_demand, covers)


def repriced(planned: Planned, held: Sequence[Commitment]) -> Plan:
    """Return a period's plan under the commitments that were chosen, verified again if they differ from its own."""
    fleet = planned.fleet.replace(commitments=(*held, *planned.fleet.commitments))
    if fleet.commitments == planned.solved.commitments or not planned.plan.succeeded:
        return planned.plan.with_fleet(planned.solved)
    # What was proved under other prices says nothing of these.
    unproved = {"status": "feasible", "bounds": {}, "gaps": {}, "ranks": (), "progress": (), "notes": ()}
    plan = planned.plan.model_copy(update={**unproved, "commit": None, "commit_spend": None, "new_commitments": ()})
    problem = compile_fleet(fleet)
    report = cost_report(problem, layout_of(problem, plan))
    priced = {
        "cost": report,
        "goals": plan.goals | {"cost": float(report.hourly.after)},
        "goals_before": plan.goals_before | {"cost": float(report.hourly.before)},
        "basis": basis_of(fleet),
    }
    plan = plan.model_copy(update=priced)
    check(fleet, plan)
    return plan.with_fleet(fleet)
