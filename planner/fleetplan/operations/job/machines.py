"""Choose the machines of a job: by name, or by pool, zone, label or sovereign group."""

from collections.abc import Mapping, Sequence

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan_models.errors import InputError, did_you_mean
from fleetplan_models.words import listed

# One name, or several.
Names = str | Sequence[str]


def _each(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _having(values: Sequence[str | None], wanted: Names, what: str) -> set[int]:
    """Return the machines whose value is one of those wanted. A value that no machine has is a mistake."""
    known = dict.fromkeys(value for value in values if value is not None)
    accepted = _each(wanted)
    for value in accepted:
        if value not in known:
            hint = did_you_mean(value, known) or f"; the machines have {listed(known) or 'none'}"
            raise InputError(f"no machine has the {what} {value!r}{hint}")
    return {machine for machine, value in enumerate(values) if value in accepted}


def _labelled(fleet: ResolvedFleet, key: str, wanted: Names) -> set[int]:
    values = [machine.labels.get(key) for machine in fleet.machines]
    if all(value is None for value in values):
        keys = {each for machine in fleet.machines for each in machine.labels}
        raise InputError(f"no machine has the label {key!r}{did_you_mean(key, keys)}")
    return _having(values, wanted, f"label {key} =")


def choose_machines(
    fleet: ResolvedFleet,
    names: Names = (),
    *,
    pools: Names = (),
    zones: Names = (),
    labels: Mapping[str, Names] | None = None,
    group: str | None = None,
) -> tuple[str, ...]:
    """Return the named machines, and those that pass every test given, in declaration order.

    Args:
        fleet: The fleet.
        names: Machines that are chosen whatever they are.
        pools: A machine passes if it is in one of these.
        zones: Likewise.
        labels: For each key, the value that passes, or several.
        group: A machine passes if it is in this sovereign group.

    Returns:
        No machine only if nothing was asked.

    Raises:
        InputError: For a name or a value that no machine has, or for tests that none passes together.
    """
    passing = [_labelled(fleet, key, wanted) for key, wanted in (labels or {}).items()]
    if pools:
        passing.append(_having([machine.pool for machine in fleet.machines], pools, "pool"))
    if zones:
        passing.append(_having([machine.zone for machine in fleet.machines], zones, "zone"))
    if group is not None:
        passing.append(set(fleet.find_group(group)))
    chosen = set.intersection(*passing) if passing else set()
    if passing and not chosen:
        raise InputError("no machine has all that was asked together; each of pool, zone, label and group narrows it")
    chosen.update(map(fleet.find_machine, _each(names)))
    return tuple(fleet.machines[machine].name for machine in sorted(chosen))
