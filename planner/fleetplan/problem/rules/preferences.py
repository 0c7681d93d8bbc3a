"""`prefer`."""

from collections.abc import Iterator
from fractions import Fraction

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import MachinePreference, Source
from fleetplan.problem.rules.selection import selector_tests


def compile_preferences(fleet: ResolvedFleet) -> Iterator[MachinePreference]:
    for index, workload in enumerate(fleet.workloads):
        for position, wish in enumerate(workload.spec.prefer):
            tests = tuple(test for _, _, test in selector_tests(wish))
            yield MachinePreference(
                Source.of("prefer", workload, f"prefer[{position}]"), index, tests, Fraction(wish.weight)
            )
