"""`prefer`."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import MachinePreference, Source
from fleetplan.problem.rules.selection import selector_tests


def compile_preferences(fleet: ResolvedFleet) -> Iterator[MachinePreference]:
    """Yield each entry's tests and weight."""
    for index, workload in enumerate(fleet.workloads):
        for position, preference in enumerate(workload.spec.prefer):
            source = Source.of_entry("prefer", workload, position)
            tests = tuple(axis.test for axis in selector_tests(preference))
            yield MachinePreference(source, index, tests, Fraction(preference.weight))
