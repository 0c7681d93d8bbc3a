"""`arch`: a program keeps to the architectures that it is known to run on."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.masks import Masks
from fleetplan.problem.primitives import Filter, MachineTest, Mismatch, Source
from fleetplan.problem.rules.constraints import Compatible
from fleetplan.problem.rules.selection import selector_tests
from fleetplan.problem.rules.taints import Carries
from fleetplan_models.resolved import ResolvedMachine, ResolvedWorkload

RULE = "arch"
_DEFAULT_ARCH = "amd64"


@dataclass(frozen=True)
class BuiltFor(MachineTest):
    """The machine has one of the architectures, or states none."""

    architectures: tuple[str, ...]
    view = "arch"

    def read(self, machine: ResolvedMachine) -> Hashable:
        return machine.arch

    def mismatch(self, seen: str | None) -> Mismatch | None:
        if seen is None or seen in self.architectures:
            return None
        wanted = " or ".join(self.architectures)
        return Mismatch(f"it is {seen}, and without multi_arch the workload keeps to {wanted}", wanted, seen)

    def describe(self) -> str:
        return f"arch in [{','.join(self.architectures)}]"


def _asked_for(workload: ResolvedWorkload) -> Iterator[MachineTest]:
    """Yield the tests by which a workload chooses its machines. Taints are the machine's choice, and not among them."""
    required = workload.spec.required
    yield from (axis.test for axis in selector_tests(required))
    if required.requires_taint:
        yield Carries(required.requires_taint)
    if workload.layers.constraints:
        yield Compatible.with_layers(workload.layers)


class _Architectures:
    """Works out what each workload of a fleet keeps to."""

    def __init__(self, fleet: ResolvedFleet) -> None:
        self._arch_of = {machine.name: machine.arch for machine in fleet.machines if machine.arch}
        self._declared = set(self._arch_of.values()) or {_DEFAULT_ARCH}
        self._masks = Masks(fleet.candidates)
        self._has_arch = np.array([candidate.arch is not None for candidate in fleet.candidates], dtype=np.bool_)
        self._binds: dict[tuple[MachineTest, ...], bool] = {}

    def test_of(self, workload: ResolvedWorkload) -> BuiltFor | None:
        """Return the workload's test, or None if it bars nothing or the workload asks for another architecture."""
        runs_on = {self._arch_of[name] for name in workload.spec.running if name in self._arch_of}
        test = BuiltFor(tuple(sorted(runs_on or self._declared)))
        tests = (test, *_asked_for(workload))
        if tests not in self._binds:
            has_a_home = (self._masks.passing(*tests) & self._has_arch).any()
            self._binds[tests] = bool(has_a_home and not self._masks.passing(test).all())
        return test if self._binds[tests] else None


def compile_architectures(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Yield a filter for each workload that could otherwise land on an architecture that it was not built for."""
    if fleet.spec.policy.multi_arch or len({candidate.arch for candidate in fleet.candidates} - {None}) <= 1:
        return
    architectures = _Architectures(fleet)
    for index, workload in enumerate(fleet.workloads):
        if not (workload.daemon or workload.spec.multi_arch) and (test := architectures.test_of(workload)):
            yield Filter(Source.of(RULE, workload, "multi_arch"), index, test)
