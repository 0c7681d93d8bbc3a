"""From a scenario file to the edited fleets that it asks about. Every mistake is found before anything is solved."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from fleetplan.fleet.documents.join import refuse_newer_format
from fleetplan.fleet.formats.read import file_error, read_json, read_toml
from fleetplan.fleet.formats.validation import validate
from fleetplan.fleet.validate import find_errors
from fleetplan.operations.load import load_with_warnings
from fleetplan.operations.whatif.inheritance import Instance, field_of, fill_in, instances
from fleetplan_models.comparison import BASE
from fleetplan_models.custom import CustomRule
from fleetplan_models.edits.edit import Edit
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.fleet import Fleet
from fleetplan_models.forecast_file import is_forecast_file
from fleetplan_models.scenario import MAX_FAILURES, Expectation, Failure, ScenarioFile


class Variant(NamedTuple):
    """One row of a comparison, before it is solved."""

    name: str
    fleet: Fleet
    expect: Expectation = Expectation()
    failures: tuple[Failure, ...] = ()
    description: str | None = None
    values: tuple[tuple[str, Any], ...] = ()


class Study(NamedTuple):
    """The fleets of one comparison.

    Attributes:
        variants: The base, and then each scenario.
        title: The comparison's heading.
        seconds_each: The time limit of one scenario, if the file gives one.
        warnings: What `validate` says of the base.
        unread: The scenarios that time ran out before, unedited and unchecked.
    """

    variants: Sequence[Variant]
    title: str | None = None
    seconds_each: float | None = None
    warnings: Sequence[Diagnostic] = ()
    unread: Sequence[str] = ()


def _read(path: Path) -> ScenarioFile:
    data = read_json(path) if path.suffix.lower() == ".json" else read_toml(path)
    if isinstance(data, dict):
        refuse_newer_format(data, path)
    if isinstance(data, dict) and "scenarios" not in data and data.keys() & {"machines", "workloads"}:
        raise file_error(path, 'is a fleet; a scenario file names one, as in fleet = "fleet.toml", and lists scenarios')
    if isinstance(data, dict) and is_forecast_file(data):
        raise file_error(path, "is a forecast, not a scenario file; see `fleetplan forecast`")
    spec = validate(ScenarioFile, data, path)
    if spec.expect.survives is not None:
        raise file_error(path, "needs `failures` to survive, which only a scenario has", "expect.survives")
    return spec


def _fleet_path(path: Path, named: str) -> Path:
    source = path.parent / named
    if "\0" in named or not source.exists():
        raise file_error(path, f"there is no {str(source)!r}; the path starts from this file's folder", "fleet")
    if source.samefile(path):
        raise file_error(path, "names this scenario file itself, where it should name a fleet", "fleet")
    return source


@contextmanager
def _in_file(path: Path) -> Iterator[None]:
    """Put the mistakes raised inside in a file, each once."""
    try:
        yield
    except InputError as error:
        raise InputError(*dict.fromkeys(each.replace(file=str(path)) for each in error.errors)) from None


@contextmanager
def _at(field: str) -> Iterator[None]:
    """Put the mistakes raised inside under a field."""
    try:
        yield
    except InputError as error:
        raise InputError(
            *(each.replace(field=f"{field}.{each.field}" if each.field else field) for each in error.errors)
        ) from None


def _edited(base: Fleet, instance: Instance) -> Fleet:
    fleet = base
    for scenario in instance.lineage:
        for position, data in enumerate(scenario.edits):
            with _at(field_of(scenario, f"edits[{position}]")):
                name, change = validate(Edit, fill_in(data, instance.values), None).named
                with _at(name):
                    fleet = change.run(fleet, change)
    if errors := find_errors(fleet):
        field = field_of(instance.lineage[-1], "edits")
        mistakes = (str(each.replace(file=None)) for each in errors)
        raise InputError(*(Diagnostic(field=field, message=f"leave a mistake at {each}") for each in mistakes))
    return fleet


def _failures(fleet: Fleet, instance: Instance) -> Iterator[Failure]:
    count = 0
    for scenario in instance.lineage:
        for position, data in enumerate(scenario.failures):
            with _at(field_of(scenario, f"failures[{position}]")):
                failure = validate(Failure, fill_in(data, instance.values), None)
                if (count := count + failure.times) > MAX_FAILURES:
                    raise InputError(f"is past the limit of {MAX_FAILURES:,} failures in one scenario")
                with _at("crash" if failure.crash else "lose"):
                    _check_match(fleet, failure)
            yield failure


def _check_match(fleet: Fleet, failure: Failure) -> None:
    if failure.lose is not None:
        failure.lose.require_criteria()
        # What is lost may be a machine that the plan has yet to buy.
        failure.lose.replace(first=None).pick(fleet, offers=True)
    if failure.crash is not None:
        failure.crash.require_criteria()
        if all(fleet.workloads[each].declared_replicas == "every" for each in failure.crash.pick(fleet)):
            raise InputError("matches nothing but daemons, which come and go with their machines")


def _variant(base: Fleet, instance: Instance) -> Variant:
    scenario = instance.lineage[-1]
    with _at(field_of(scenario, "expect")):
        expect = validate(Expectation, fill_in(scenario.expect, instance.values), None)
        if expect.survives is not None and not any(each.failures for each in instance.lineage):
            raise InputError(Diagnostic(field="survives", message="needs `failures` to survive"))
    fleet = _edited(base, instance)
    description = scenario.description and str(fill_in(scenario.description, instance.values))
    failures = tuple(_failures(fleet, instance))
    return Variant(instance.name, fleet, expect, failures, description, tuple(instance.values.items()))


def _chosen(found: Sequence[Instance], only: Sequence[str]) -> Sequence[Instance]:
    def picks(pattern: str, each: Instance) -> bool:
        return pattern in (each.name, each.lineage[-1].name) or fnmatchcase(each.name, pattern)

    for pattern in only:
        if pattern != BASE and not any(picks(pattern, each) for each in found):
            raise InputError(f"no scenario is named {pattern!r}{did_you_mean(pattern, (each.name for each in found))}")
    return [each for each in found if not only or any(picks(pattern, each) for pattern in only)]


def _variants(base: Fleet, found: Sequence[Instance], deadline: float) -> list[Variant]:
    """Edit the base for as many instances as time allows. Raise InputError with the mistakes of all of those."""
    variants = []
    errors: list[Diagnostic] = []
    for instance in found:
        if time.monotonic() > deadline:
            break
        try:
            variants.append(_variant(base, instance))
        except InputError as error:
            errors += error.errors
    if errors:
        raise InputError(*errors)
    return variants


def read_study(
    path: Path,
    *,
    only: Sequence[str] = (),
    state: bool = True,
    rules: Sequence[CustomRule] = (),
    deadline: float = math.inf,
) -> Study:
    """Read a scenario file and its fleet, and apply the edits. Raise InputError with each scenario's mistakes.

    Args:
        path: The scenario file.
        only: Names or patterns of the scenarios to read. By default, all.
        state: Whether the fleet's state file is read too.
        rules: The user's own rules.
        deadline: When to stop editing, on the monotonic clock.
    """
    spec = _read(path)
    with _in_file(path):
        found = _chosen(instances(spec.scenarios), only)
    base, warnings = load_with_warnings(_fleet_path(path, spec.fleet), env=spec.env, state=state, rules=rules)
    with _in_file(path):
        variants = _variants(base, found, deadline)
    return Study(
        variants=[Variant(BASE, base, spec.expect), *variants],
        title=spec.title,
        seconds_each=None if spec.seconds_each is None else float(spec.seconds_each),
        warnings=warnings,
        unread=[instance.name for instance in found[len(variants) :]],
    )
