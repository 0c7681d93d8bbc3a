"""Follow each unit's `to` directive to the machine that Juju would give it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from fleetplan.importers.findings import Findings
from fleetplan.importers.juju.bundle import Bundle, Entry
from fleetplan_models.errors import Diagnostic, InputError, did_you_mean
from fleetplan_models.limits import MAX_MACHINES

_CONTAINERS = ("lxd", "lxc", "kvm")
_STEPS_SHOWN = 20
_DIRECTIVE = re.compile(r"(?:([a-z]+):)?([^\s/:]+)(?:/([0-9]{1,9}))?")


class Unit(NamedTuple):
    """One instance of an application, such as `mysql/0`."""

    application: str
    number: int

    def __str__(self) -> str:
        return f"{self.application}/{self.number}"


@dataclass(eq=False)
class JujuMachine:
    """One of Juju's machines: declared in the bundle, or made new for the unit that is its `founder`."""

    id: str
    founder: Unit | None = None
    units: list[Unit] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"machine-{self.id}"

    @property
    def shared(self) -> bool:
        """Whether the bundle decides what is on it."""
        return self.founder is None or len(self.units) > 1


# A declared machine's id, another unit, or None for a new machine.
Target = str | Unit | None


def _parse(directive: str, bundle: Bundle) -> tuple[str, int | None]:
    """Return a directive's target and unit number. A container is on its target's machine, so its type is dropped."""
    match = _DIRECTIVE.fullmatch(directive.strip())
    if not match or (match[3] and (match[2].isdigit() or match[2] == "new")):
        raise ValueError(f"{directive!r} should be a machine id, APP, APP/N or new, after an optional lxd: or kvm:")
    if match[1] and match[1] not in _CONTAINERS:
        raise ValueError(f"{match[1]!r} is not a container type{did_you_mean(match[1], _CONTAINERS)}")
    if match[0] in _CONTAINERS and match[0] not in bundle.applications:
        return "new", None
    return match[2], int(match[3]) if match[3] else None


class _Directives:
    """Reads the `to` list of one application, unit by unit."""

    def __init__(self, entry: Entry, bundle: Bundle, findings: Findings) -> None:
        self._entry, self._bundle, self._findings = entry, bundle, findings
        self._where = entry.at("to")
        # An overlay read alone may refer to what its bundle declares.
        self._dangling = findings.lose if bundle.partial else findings.error
        self._last_number: dict[str, int] = {}

    def targets(self) -> Iterator[Target]:
        """Yield a target for each unit. Past the list's end, only a bare application name still places units."""
        units = self._entry.units
        given = () if self._bundle.kubernetes else self._entry.fields.get("to") or ()
        if len(given) > units:
            self._dangling(self._where, f"has {len(given)} entries for {units} units")
        rest = given[-1] if given and self._repeats(given[-1]) else "new"
        for index in range(units):
            yield self._target(given[index] if index < len(given) else rest)

    def _repeats(self, directive: str) -> bool:
        match = _DIRECTIVE.fullmatch(directive.strip())
        return match is not None and not match[2].isdigit() and not match[3]

    def _target(self, directive: str) -> Target:
        try:
            name, number = _parse(directive, self._bundle)
        except ValueError as error:
            self._findings.error(self._where, str(error))
            return None
        applications = self._bundle.applications
        if name == "new":
            return None
        if name in self._bundle.machines:
            return name
        if name in applications:
            return self._unit(name, number)
        if name.isdigit():
            self._dangling(self._where, f"the machine {name} is not under `machines`")
        else:
            self._dangling(self._where, f"no application is named {name!r}{did_you_mean(name, applications)}")
        return None

    def _unit(self, name: str, number: int | None) -> Unit | None:
        """With no number, a directive means the unit after the last one that it named."""
        chosen = self._last_number.get(name, -1) + 1 if number is None else number
        self._last_number[name] = chosen
        available = self._bundle.applications[name].units
        if chosen < available:
            return Unit(name, chosen)
        if number is None:
            message = f"{name!r} has only {available} units, so the units after those get new machines"
            self._findings.note(self._where, message)
        else:
            self._dangling(self._where, f"there is no unit {name}/{number}: {name!r} has {available} units")
        return None


def _refuse_too_many(bundle: Bundle, findings: Findings) -> None:
    total = 0
    for entry in bundle.applications.values():
        total += entry.units
        if total > MAX_MACHINES:
            findings.error(entry.at("num_units"), f"takes the bundle past the limit of {MAX_MACHINES:,} units")
            findings.raise_errors()


def _follow(
    unit: Unit, targets: Mapping[Unit, Target], machine_of: dict[str | Unit, JujuMachine], bundle: Bundle
) -> JujuMachine:
    """Follow a unit's directives to a machine, which is then remembered for every unit on the way."""
    chain: dict[Unit, None] = {}
    step: Target = unit
    while isinstance(step, Unit) and step not in machine_of:
        if step in chain:
            circle = list(chain)[list(chain).index(step) :]
            shown = " -> ".join(map(str, [*circle[:_STEPS_SHOWN], step]))
            file, where = bundle.applications[step.application].at("to")
            raise InputError(Diagnostic(file=file, field=where, message=f"goes in a circle: {shown}"))
        chain[step] = None
        step = targets[step]
    machine = machine_of[step or unit]
    machine_of.update(dict.fromkeys(chain, machine))
    return machine


def place_units(bundle: Bundle, findings: Findings) -> list[JujuMachine]:
    """Return every machine with its units: the declared ones, then the new ones, numbered on from them.

    Args:
        bundle: The bundle, with its overlays applied.
        findings: Where to report a directive that leads nowhere.
    """
    _refuse_too_many(bundle, findings)
    targets = {
        Unit(name, number): target
        for name, entry in bundle.applications.items()
        for number, target in enumerate(_Directives(entry, bundle, findings).targets())
    }
    machine_of: dict[str | Unit, JujuMachine] = {name: JujuMachine(name) for name in sorted(bundle.machines, key=int)}
    numbers = count(max(map(int, bundle.machines), default=-1) + 1)
    machine_of |= {unit: JujuMachine(str(next(numbers)), unit) for unit, target in targets.items() if target is None}
    machines = list(machine_of.values())
    for unit in targets:
        _follow(unit, targets, machine_of, bundle).units.append(unit)
    findings.raise_errors()
    report_unused = findings.note if bundle.partial else findings.error
    for machine in machines:
        if not machine.units:
            report_unused(bundle.machines[machine.id].origin, "no `to` entry refers to this machine")
    return machines
