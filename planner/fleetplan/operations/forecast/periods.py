"""The periods of a forecast, and the fleet that each must plan."""

import glob
import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from fleetplan.fleet.resolve.fleet import resolve_fleet
from fleetplan.operations.forecast.holdings import Holdings
from fleetplan.operations.forecast.options import is_option
from fleetplan.operations.forecast.outlook import Outlook, PlacedEdit, Timeline, placed_edits, under
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast_file import HOURS_PER_DAY
from fleetplan_models.limits import MAX_REPLICAS
from fleetplan_models.machine import HOURS_PER_MONTH
from fleetplan_models.workload import Range, Workload


class Period(NamedTuple):
    """Some hours of one month in one future.

    Attributes:
        future: The number of its future.
        month: Counted from 1.
        name: That of its profile or event.
        hours: How many it has.
        share_of_day: For a profile, its share of an ordinary day. An event has 0.
    """

    future: int
    month: int
    name: str
    hours: Fraction
    share_of_day: Fraction


def periods_of(outlook: Outlook, future: int, month: int) -> list[Period]:
    """Return a month's profiles, and then its events, whose hours take the place of ordinary ones."""
    events = [
        Period(future, month, event.name, Fraction(event.hours), Fraction(0))
        for event, _ in outlook.timelines[future].events
        if event.month == month and event.hours is not None
    ]
    ordinary = HOURS_PER_MONTH - sum(event.hours for event in events)
    shares = {profile.name: Fraction(profile.hours) / HOURS_PER_DAY for profile in outlook.profiles}
    return [*(Period(future, month, name, ordinary * share, share) for name, share in shares.items()), *events]


def _edits(outlook: Outlook, period: Period) -> Iterable[PlacedEdit]:
    events = outlook.timelines[period.future].events
    for event, field in events:
        if event.hours is None and event.month <= period.month:
            yield from placed_edits(event.edits, field)
    for position, profile in enumerate(outlook.profiles):
        if profile.name == period.name:
            yield from placed_edits(profile.edits, f"profiles[{position}]")
    for event, field in events:
        if event.hours is not None and (event.month, event.name) == (period.month, period.name):
            yield from placed_edits(event.edits, field)


def _scaled(workload: Workload, factor: Fraction) -> int | Range:
    declared = workload.declared_replicas
    least, most = (declared.min, declared.max) if isinstance(declared, Range) else (int(declared), int(declared))
    least, most = math.ceil(least * factor), math.ceil(most * factor)
    if most > MAX_REPLICAS:
        raise InputError(f"{workload.name} grows past the limit of {MAX_REPLICAS:,} replicas")
    return Range(min=least, max=most) if isinstance(declared, Range) else least


def _grown(workloads: Sequence[Workload], timeline: Timeline, month: int) -> Iterable[Workload]:
    steps = {step.workload: step for step in timeline.demand if step.month <= month}
    for workload in workloads:
        step = steps.get(workload.name)
        factor = timeline.growth.get(workload.name, Fraction(1)) ** (month - 1)
        if step is not None and step.factor is not None:
            factor *= Fraction(step.factor)
        if step is None and factor == 1:
            yield workload
            continue
        replicas = _scaled(workload, factor) if step is None or step.replicas is None else step.replicas
        required = workload.required.model_copy(update={"replicas": None})
        yield workload.model_copy(update={"replicas": replicas, "required": required})


def _edited(outlook: Outlook, period: Period, bought: Holdings, strict: bool) -> Fleet:
    """Return the declared fleet with what was bought, under a period's growth and edits. Options are left out."""
    base = outlook.fleet
    fleet = base.replace(
        machines=(*base.machines, *bought.bought),
        workloads=list(_grown(base.workloads, outlook.timelines[period.future], period.month)),
        commitments=[deal for deal in base.commitments if not is_option(deal)],
    )
    for edit, field in _edits(outlook, period):
        change = edit.named[1]
        try:
            fleet = change.run(fleet, change) if strict else change.apply_to_matches(fleet)[0]
            if any(map(is_option, fleet.commitments)):
                raise InputError("gives a commitment a range; a forecast chooses only among those of the fleet")
        except InputError as failure:
            raise under(field, outlook.file, failure) from None
    return fleet


def period_fleet(outlook: Outlook, period: Period, holdings: Holdings, *, ordering: bool = False) -> Fleet:
    """Return the fleet that a period plans, with only the commitments whose amounts are fixed.

    Args:
        outlook: What the forecast is asked.
        period: The period.
        holdings: What its month starts from.
        ordering: Whether types with a lead time are on offer, once that time has passed.
    """
    fleet = _edited(outlook, period, holdings, strict=False)
    retired = (entry for entry in fleet.machines if period.month > _last_month(entry.retires_after_month))
    declared = {name for entry in fleet.machines for name in entry.names}
    gone = declared & {*holdings.released, *(name for entry in retired for name in entry.names)}
    if gone:
        fleet = fleet.lose(name=[glob.escape(name) for name in sorted(gone)], offers=False)
    left = declared - gone
    return fleet.replace(
        workloads=[holdings.running(workload, left) for workload in fleet.workloads],
        instance_types=[
            holdings.on_sale(kind, ordering and period.month > kind.lead_time_months) for kind in fleet.instance_types
        ],
        commitments=[deal for deal in fleet.commitments if period.month <= _last_month(deal.ends_after_month)],
    )


def _last_month(stated: int | None) -> float:
    return math.inf if stated is None else stated


def check_periods(outlook: Outlook) -> None:
    """Raise InputError for a mistake in any growth or edit, by building the months in which one would show."""
    for future, timeline in enumerate(outlook.timelines):
        for month in sorted({1, outlook.spec.months, *(event.month for event, _ in timeline.events)}):
            for period in periods_of(outlook, future, month):
                try:
                    resolve_fleet(_edited(outlook, period, Holdings(), strict=True))
                except InputError as failure:
                    raise InputError(*(_in_period(outlook, period, error) for error in failure.errors)) from None


def _in_period(outlook: Outlook, period: Period, error: Diagnostic) -> Diagnostic:
    if error.field and error.file == outlook.file and ".edits[" in error.field:
        return error
    where = f"month {period.month}, {period.name}"
    return Diagnostic(file=outlook.file, field=where, message=str(error.replace(file=None)))
