"""Each scenario with all that it extends, and its matrix multiplied out."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import filterfalse, product
from typing import Any, NamedTuple

from fleetplan_models.comparison import BASE
from fleetplan_models.errors import Diagnostic, InputError, Speller, did_you_mean
from fleetplan_models.limits import MAX_EDITS
from fleetplan_models.scenario import MAX_SCENARIOS, Scenario

_PLACEHOLDER = re.compile(r"\$\{([^{}]*)\}")
_CYCLE_SHOWN = 12
_MOST_SPELT_OUT = 10**15


class Instance(NamedTuple):
    """One scenario with one value for each key of its matrix."""

    name: str
    values: dict[str, Any]
    # What it extends, each once and the furthest first, and then itself.
    lineage: Sequence[Scenario]


def field_of(scenario: Scenario, rest: str = "") -> str:
    """Return the path of a scenario in its file, or of its field `rest`."""
    return f"scenarios.{scenario.name}" + (f".{rest}" if rest else "")


def _spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def fill_in(data: Any, values: Mapping[str, Any]) -> Any:
    """Put the values in place of each `${key}`. One that stands alone keeps its type."""
    if isinstance(data, dict):
        return {_spelt(fill_in(key, values)): fill_in(value, values) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [fill_in(item, values) for item in data]
    if not isinstance(data, str):
        return data
    if alone := _PLACEHOLDER.fullmatch(data):
        return values[alone[1]]
    return _PLACEHOLDER.sub(lambda found: _spelt(values[found[1]]), data)


def _placeholders(data: Any) -> set[str]:
    """Return the keys that are written as `${key}` anywhere in some data."""
    if isinstance(data, str):
        return set(_PLACEHOLDER.findall(data))
    if isinstance(data, dict):
        return _placeholders(list(data.items()))
    if isinstance(data, list | tuple):
        return set().union(*map(_placeholders, data))
    return set()


def _naming_mistakes(scenarios: Sequence[Scenario]) -> Iterator[Diagnostic]:
    counts = Counter(scenario.name for scenario in scenarios)
    for name, count in counts.items():
        if count > 1:
            yield Diagnostic(field="scenarios", message=f"duplicate name {name!r}")
    speller = Speller(counts)
    for scenario in scenarios:
        for name in filterfalse(counts.__contains__, scenario.extends):
            hint = "; every scenario starts from the base fleet already" if name == BASE else speller.hint(name)
            yield Diagnostic(field=field_of(scenario, "extends"), message=f"no scenario is named {name!r}{hint}")


def _lineages(scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
    by_name = {scenario.name: scenario for scenario in scenarios}
    try:
        order = list(TopologicalSorter({each.name: each.extends for each in scenarios}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        field = field_of(by_name[cycle[0]], "extends")
        path = " extends ".join(map(repr, cycle[:_CYCLE_SHOWN]))
        raise InputError(Diagnostic(field=field, message=f"goes in a circle: {path}")) from None
    lines: dict[str, dict[str, None]] = {}
    for name in order:
        lines[name] = {}
        for parent in by_name[name].extends:
            if parent not in lines[name]:
                lines[name] |= lines[parent]
        lines[name][name] = None
    return {name: [by_name[each] for each in line] for name, line in lines.items()}


def _matrix_mistakes(scenario: Scenario, matrix: Mapping[str, Any], used: set[str]) -> Iterator[Diagnostic]:
    shown = _placeholders((scenario.name, scenario.description, scenario.expect))
    for key in sorted((used | shown) - matrix.keys()):
        message = f"uses ${{{key}}}, which is not in its matrix{did_you_mean(key, matrix)}"
        yield Diagnostic(field=field_of(scenario), message=message)
    for key in filterfalse(used.__contains__, matrix):
        message = f"no edit or failure uses it; write ${{{key}}} where its value belongs"
        yield Diagnostic(field=field_of(scenario, f"matrix.{key}"), message=message)


def _instance(lineage: Sequence[Scenario], values: dict[str, Any]) -> Instance:
    """Name an instance by its scenario, with the values that this name does not show in brackets."""
    template = lineage[-1].name
    name = _spelt(fill_in(template, values))
    shown = _placeholders(template)
    if others := [f"{key}={_spelt(value)}" for key, value in values.items() if key not in shown]:
        name += f" ({', '.join(others)})"
    return Instance(name, values, lineage)


def _past_limit(count: int) -> InputError:
    shown = f"{count:,}" if count < _MOST_SPELT_OUT else "far more than that"
    message = f"are past the limit of {MAX_SCENARIOS:,} in one file: with every matrix, there are at least {shown}"
    return InputError(Diagnostic(field="scenarios", message=message))


def _scenario_mistakes(
    lineage: Sequence[Scenario], matrix: Mapping[str, Any], uses: Mapping[str, set[str]]
) -> Iterator[Diagnostic]:
    scenario = lineage[-1]
    yield from _matrix_mistakes(scenario, matrix, {key for each in lineage for key in uses[each.name]})
    if sum(len(each.edits) for each in lineage) > MAX_EDITS:
        yield Diagnostic(field=field_of(scenario, "edits"), message=f"are past the limit of {MAX_EDITS:,}")


def _clashing_names(found: Sequence[Instance]) -> Iterator[Diagnostic]:
    for name, count in Counter([BASE, *(each.name for each in found)]).items():
        if count > 1:
            advice = "that is the name of the unedited fleet" if name == BASE else "two rows would have it"
            yield Diagnostic(field="scenarios", message=f"cannot use the name {name!r}: {advice}")


def _multiplied_out(scenarios: Sequence[Scenario]) -> tuple[list[Instance], list[Diagnostic]]:
    """Return the instances of the scenarios that have no mistake, and the mistakes of the others."""
    lineages = _lineages(scenarios)
    uses = {each.name: _placeholders((each.edits, each.failures)) for each in scenarios}
    found: list[Instance] = []
    errors: list[Diagnostic] = []
    for lineage in (lineages[each.name] for each in scenarios if not each.abstract):
        matrix = {key: values for each in lineage for key, values in each.matrix.items()}
        if (count := len(found) + math.prod(map(len, matrix.values()))) > MAX_SCENARIOS:
            raise _past_limit(count)
        if mistakes := list(_scenario_mistakes(lineage, matrix, uses)):
            errors += mistakes
        else:
            found += (_instance(lineage, dict(zip(matrix, row, strict=True))) for row in product(*matrix.values()))
    return found, errors


def instances(scenarios: Sequence[Scenario]) -> list[Instance]:
    """Return the rows that `scenarios` ask for, in file order. Raise InputError, whose diagnostics name no file."""
    if len(scenarios) > MAX_SCENARIOS:
        raise _past_limit(len(scenarios))
    if errors := list(_naming_mistakes(scenarios)):
        raise InputError(*errors)
    found, errors = _multiplied_out(scenarios)
    errors += _clashing_names(found)
    if errors:
        raise InputError(*errors)
    if not found:
        raise InputError(Diagnostic(field="scenarios", message="are all abstract, so there is nothing to run"))
    return found
