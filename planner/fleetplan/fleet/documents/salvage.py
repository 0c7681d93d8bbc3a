"""Validate a joined fleet. Where it has mistakes, keep all that is sound, so that the checks can report theirs too."""

from typing import Any

from pydantic import ValidationError

from fleetplan.fleet.documents.join import LISTS, NAMED_LISTS, Joined, entry_name
from fleetplan.fleet.formats.schema import Location
from fleetplan.fleet.formats.validation import Mistake, field_path, find_mistakes
from fleetplan_models.errors import Diagnostic
from fleetplan_models.fleet import Fleet
from fleetplan_models.limits import MAX_NAME_LENGTH

# The places to cut out of a value, by step. None stands for the whole value.
Cuts = dict[str | int, "Cuts | None"]


def _entry(joined: Joined, location: Location) -> tuple[str, str]:
    section, step = str(location[0]), location[1] if len(location) > 1 else ""
    return section, joined.keys[section][step] if isinstance(step, int) else step


def _diagnostic(joined: Joined, mistake: Mistake) -> Diagnostic:
    origin = joined.origins[_entry(joined, mistake.location)]
    return Diagnostic(file=origin.file, field=field_path(mistake.location[2:], origin.field), message=mistake.message)


def _without(value: Any, cuts: Cuts) -> Any:
    steps = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {
        step: _without(item, inner) if (inner := cuts.get(step)) else item
        for step, item in steps
        if cuts.get(step, {}) is not None
    }
    return kept if isinstance(value, dict) else list(kept.values())


def _holder(joined: Joined, location: Location) -> Any:
    value: Any = joined.document
    for step in location[:-1]:
        value = value[step]
    return value


def _lost_field(holder: Any, location: Location, meant: str | None) -> str:
    """Return the field of an entry that checks can no longer rely on; nothing stands for the whole entry."""
    if len(location) == 3 and meant and meant not in holder:
        return meant
    # Each key of these tables stands alone.
    alone = len(location) > 3 and location[2] in ("allocatable", "requests", "labels")
    return ".".join(map(str, location[2 : 4 if alone else 3]))


def _note_gap(joined: Joined, mistake: Mistake) -> Location:
    """Record what a mistake costs the checks, and return the place to cut out for it."""
    location = mistake.location
    holder = _holder(joined, location)
    section, key = _entry(joined, location)
    field = _lost_field(holder, location, mistake.meant)
    if section in NAMED_LISTS and field == "name":
        # A name under a misspelt key, or without its quotes, still declares its entry.
        if key != entry_name(holder):
            joined.gaps.add(section, key, field)
        return location
    if isinstance(holder, dict) and location[-1] not in holder:
        # A table that lacks a key it needs goes whole.
        location = location[:-1]
        field = _lost_field(None, location, None)
    joined.gaps.add(section, key, field)
    return location


def _add_cut(cuts: Cuts, location: Location) -> None:
    branch = cuts
    for step in location[:-1]:
        inner = branch.setdefault(step, {})
        if inner is None:
            return
        branch = inner
    branch[location[-1]] = None


def _cut(joined: Joined, mistakes: list[Mistake]) -> None:
    cuts: Cuts = {}
    for mistake in mistakes:
        _add_cut(cuts, _note_gap(joined, mistake))
    joined.document = _without(joined.document, cuts)
    for section in joined.keys.keys() & cuts.keys():
        gone = cuts[section] or {}
        joined.keys[section] = [key for n, key in enumerate(joined.keys[section]) if gone.get(n, {}) is not None]
        if section in NAMED_LISTS:
            for key, entry in zip(joined.keys[section], joined.document[section], strict=True):
                entry.setdefault("name", key[-MAX_NAME_LENGTH:])


def salvage(joined: Joined) -> Fleet:
    """Return the sound part of the fleet, adding its mistakes to `joined.errors` and their places to `joined.gaps`."""
    first_round = True
    while True:
        try:
            fleet = Fleet.model_validate(joined.document)
            break
        except ValidationError as failure:
            mistakes = find_mistakes(Fleet, joined.document, failure)
        # Later rounds find only what the cuts themselves broke.
        if first_round:
            joined.errors += [_diagnostic(joined, mistake) for mistake in mistakes]
        first_round = False
        _cut(joined, mistakes)
    moved = {
        (section, str(position)): joined.origins[section, key]
        for section in set(LISTS) - set(NAMED_LISTS)
        for position, key in enumerate(joined.keys.get(section, ()))
    }
    return fleet.with_origins(joined.origins | moved).with_notices(joined.notices)
