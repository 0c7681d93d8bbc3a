"""Warnings for commitments that are paid for and can cover nothing."""

from collections.abc import Iterator

from fleetplan.fleet.validate.survey import Survey
from fleetplan_models.base import matches
from fleetplan_models.commitments import Commitment, Reservation
from fleetplan_models.errors import Diagnostic, did_you_mean


def _domains(survey: Survey, over: str) -> set[str]:
    return {name for _, _, entry in survey.hardware for name in survey.domains(entry, over)}


def _unmatched(survey: Survey, deal: Commitment) -> Iterator[tuple[str, str]]:
    """Yield each field that matches nothing, with how to say so."""
    fleet = survey.fleet
    provider = None if isinstance(deal, Reservation) else deal.provider
    for over, value in (("provider", provider), ("region", deal.region)):
        if value is not None and value not in (known := _domains(survey, over)):
            yield over, f"no machine or instance type has the {over} {value!r}{did_you_mean(value, known)}"
    named = [(kind.name, kind) for kind in fleet.instance_types]
    typed = [*named, *((machine.instance_type or "", machine) for machine in fleet.machines)]
    if not isinstance(deal, Reservation):
        if deal.types and not any(matches(name, deal.types) for name, _ in typed):
            yield "types", f"no instance type matches {', '.join(map(repr, deal.types))}"
    elif deal.zone is not None:
        zones = {zone for name, entry in typed if name == deal.instance_type for zone in survey.domains(entry, "zone")}
        if deal.zone not in zones:
            yield "zone", f"no {deal.instance_type!r} is declared or on offer in {deal.zone!r}"


def idle_commitments(survey: Survey) -> Iterator[Diagnostic]:
    for position, deal in enumerate(survey.fleet.commitments):
        for field, reason in _unmatched(survey, deal):
            yield survey.at("commitments", str(position), field, f"covers nothing: {reason}")
