"""From a forecast file to its fleet and futures. Every mistake is found before anything is solved."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from fleetplan.fleet.documents.join import refuse_newer_format
from fleetplan.fleet.formats.read import file_error, read_json, read_toml
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.resolve.fleet import resolve_fleet, warnings_of
from fleetplan.operations.forecast.demand import DemandStep, read_demand
from fleetplan.operations.load import load_with_warnings
from fleetplan_models.custom import CustomRule
from fleetplan_models.edits.edit import Edit
from fleetplan_models.errors import Diagnostic, InputError
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast_file import HOURS_PER_DAY, DemandEvent, ForecastFile, Future, Growth, Profile
from fleetplan_models.limits import MAX_PERIODS
from fleetplan_models.machine import HOURS_PER_MONTH

_DEFAULT_GOALS = ("cost", "moves")
_WHOLE_DAY = Profile(name="all day", hours=Decimal(HOURS_PER_DAY))
_AS_WRITTEN = Future(name="as written")


class PlacedEdit(NamedTuple):
    """An edit, and the field of the forecast file that holds it."""

    edit: Edit
    field: str


class Timeline(NamedTuple):
    """One future, with all that it takes from the file filled in.

    Attributes:
        name: What it is called.
        weight: Its share of all the weights.
        growth: By workload, the factor by which its count grows each month.
        demand: The steps of its CSV, in order of month.
        events: Its events in order of month, each with its field.
    """

    name: str
    weight: Fraction
    growth: dict[str, Fraction]
    demand: Sequence[DemandStep]
    events: Sequence[tuple[DemandEvent, str]]


class Outlook(NamedTuple):
    """What a forecast is asked.

    Attributes:
        file: The forecast file, for messages.
        spec: Its keys.
        fleet: The fleet as it stands, under the forecast's goals.
        profiles: The parts of an ordinary day; at least one.
        timelines: The futures; at least one.
        warnings: What `validate` says of the fleet.
    """

    file: str | None
    spec: ForecastFile
    fleet: Fleet
    profiles: Sequence[Profile]
    timelines: Sequence[Timeline]
    warnings: Sequence[Diagnostic]


def placed_edits(edits: Sequence[Edit], field: str) -> list[PlacedEdit]:
    """Return the edits of a profile or an event, each with its field."""
    return [PlacedEdit(edit, f"{field}.edits[{position}].{edit.named[0]}") for position, edit in enumerate(edits)]


def under(field: str, file: str | None, failure: InputError) -> InputError:
    """Return an error with its mistakes placed in a field of the forecast file."""
    return InputError(
        *(one.replace(file=file, field=".".join(filter(None, (field, one.field)))) for one in failure.errors)
    )


def _growth(fleet: Fleet, entries: Sequence[Growth], field: str, file: str | None) -> dict[str, Fraction]:
    factors: dict[str, Fraction] = {}
    for position, entry in enumerate(entries):
        try:
            chosen = entry.pick_scalable(fleet)
        except InputError as failure:
            raise under(f"{field}[{position}]", file, failure) from None
        for name in (fleet.workloads[index].name for index in chosen):
            factors[name] = factors.get(name, 1) * (1 + Fraction(entry.per_month))
    return factors


def _calendar_faults(spec: ForecastFile, events: Sequence[tuple[DemandEvent, str]]) -> Iterator[tuple[str, str]]:
    hours: dict[int, Decimal] = defaultdict(Decimal)
    names = {(month, profile.name) for profile in spec.profiles or [_WHOLE_DAY] for month in range(1, spec.months + 1)}
    for event, field in events:
        if event.month > spec.months:
            yield f"{field}.month", f"is {event.month}, past the forecast's {spec.months} months"
        if event.hours is None:
            continue
        hours[event.month] += event.hours
        if hours[event.month] > HOURS_PER_MONTH:
            yield f"{field}.hours", f"the events of month {event.month} take more than its {HOURS_PER_MONTH} hours"
        if (event.month, event.name) in names:
            yield f"{field}.name", f"month {event.month} already has a profile or an event named {event.name!r}"
        names.add((event.month, event.name))


def _events(spec: ForecastFile, future: Future, field: str) -> list[tuple[DemandEvent, str]]:
    events, prefix = (spec.events, "") if future.events is None else (future.events, f"{field}.")
    placed = [(event, f"{prefix}events[{position}]") for position, event in enumerate(events)]
    return sorted(placed, key=lambda pair: pair[0].month)


def _check_shape(spec: ForecastFile, file: str | None) -> None:
    faults: list[tuple[str, str]] = []
    for section in ("profiles", "futures"):
        names = Counter(entry.name for entry in getattr(spec, section))
        faults += [(section, f"duplicate name {name!r}") for name, count in names.items() if count > 1]
    periods = 0
    for position, future in enumerate(spec.futures or [_AS_WRITTEN]):
        events = _events(spec, future, f"futures[{position}]")
        faults += _calendar_faults(spec, events)
        periods += spec.months * max(len(spec.profiles), 1) + len([1 for event, _ in events if event.hours])
    if periods > MAX_PERIODS:
        faults.append(
            (
                "months",
                f"with its profiles, events and futures, {periods:,} periods are past the limit of {MAX_PERIODS:,}",
            )
        )
    if faults:
        raise InputError(*(Diagnostic(file=file, field=field, message=text) for field, text in dict.fromkeys(faults)))


def _timelines(spec: ForecastFile, fleet: Fleet, folder: Path, file: str | None) -> Iterator[Timeline]:
    futures = spec.futures or [_AS_WRITTEN]
    weights = sum(Fraction(future.weight) for future in futures)
    for position, future in enumerate(futures):
        field = f"futures[{position}]"
        growth, growth_field = (spec.growth, "growth") if future.growth is None else (future.growth, f"{field}.growth")
        demand = future.demand or spec.demand
        yield Timeline(
            name=future.name,
            weight=Fraction(future.weight) / weights,
            growth=_growth(fleet, growth, growth_field, file),
            demand=read_demand(folder / demand, fleet) if demand else (),
            events=_events(spec, future, field),
        )


def outlook_of(spec: ForecastFile, fleet: Fleet, path: Path | None = None) -> Outlook:
    """Return what a forecast is asked of a fleet.

    Args:
        spec: The keys of a forecast file.
        fleet: The fleet as it stands.
        path: The file, if there is one. Otherwise paths start from the current folder.
    """
    file = None if path is None else str(path)
    _check_shape(spec, file)
    whole = resolve_fleet(fleet).spec
    asked = whole.with_policy(goals=spec.goals or whole.policy.goals or _DEFAULT_GOALS)
    timelines = list(_timelines(spec, asked, Path() if path is None else path.parent, file))
    return Outlook(file, spec, asked, spec.profiles or [_WHOLE_DAY], timelines, warnings_of(fleet))


def _refuse_other_kinds(document: Mapping[str, object], path: Path) -> None:
    if document.keys() & {"machines", "workloads", "instance_types"}:
        raise file_error(path, 'is a fleet; a forecast file names one, as in fleet = "fleet.toml", and gives months')
    if document.get("kind") == "forecast":
        raise file_error(path, "is the answer of a forecast; `fleetplan report` makes a page of it")
    if "scenarios" in document:
        raise file_error(path, "has scenarios, which `fleetplan whatif` plans; a forecast file has futures")


def read_outlook(path: Path, *, state: bool = True, rules: Sequence[CustomRule] = ()) -> Outlook:
    """Read a forecast file, and the fleet that it names.

    Args:
        path: A TOML or JSON file.
        state: Whether to start from what `apply` has recorded.
        rules: Custom rules that bind the fleet as well.
    """
    data = read_json(path) if path.suffix.lower() == ".json" else read_toml(path)
    if isinstance(data, dict):
        data.pop("$schema", None)
        refuse_newer_format(data, path)
        _refuse_other_kinds(data, path)
    spec = validate(ForecastFile, data, path)
    if spec.fleet is None:
        raise file_error(path, 'is missing; name the fleet to start from, as in fleet = "fleet.toml"', "fleet")
    source = path.parent / spec.fleet
    if "\0" in spec.fleet or not source.exists():
        raise file_error(path, f"there is no {str(source)!r}; the path starts from this file's folder", "fleet")
    fleet, _ = load_with_warnings(source, state=state, rules=rules)
    return outlook_of(spec, fleet, path)
