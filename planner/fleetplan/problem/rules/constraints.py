"""`constraints`: a machine is compatible with a workload's resolved layers."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from fleetplan.fleet.resolve.fleet import ResolvedFleet
from fleetplan.problem.primitives import Filter, MachineTest, Mismatch, Source
from fleetplan_models.constraints import PORTABLE_SIZES, PROVIDER_KEYS, Kind, Resolution, portable_size
from fleetplan_models.quantities import show_amount
from fleetplan_models.resolved import ResolvedMachine

Reading = str | int | float | None


def _at_least(has: str, wanted: str) -> bool:
    """Compare two `provider_spec` values. A zone, an architecture or a type is a name, even if it is all digits."""
    try:
        return has == wanted or Decimal(has) >= Decimal(wanted)
    except InvalidOperation:
        return False


@dataclass(frozen=True)
class Compatible(MachineTest):
    """The machine has every key, with an equal value or a larger number."""

    kind: Kind
    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def with_layers(cls, layers: Resolution) -> "Compatible":
        """Return the test of some resolved layers."""
        return cls(layers.kind, tuple(layers.constraints.items()))

    @property
    def view(self) -> Hashable:
        return self.kind, *(key for key, _ in self.pairs)

    def _is_size(self, key: str) -> bool:
        return self.kind == "portable" and key in PORTABLE_SIZES

    def _read_key(self, machine: ResolvedMachine, key: str) -> Reading:
        if self._is_size(key):
            return machine.nominal.get(PORTABLE_SIZES[key])
        own: str | None = getattr(machine, key.replace("-", "_")) if key in PROVIDER_KEYS else None
        return own if self.kind == "portable" else machine.provider_spec.get(key, own)

    def read(self, machine: ResolvedMachine) -> Hashable:
        return tuple(self._read_key(machine, key) for key, _ in self.pairs)

    def _shortcoming(self, key: str, wanted: str, has: Reading) -> str | None:
        """Say what a machine has in place of one wanted value, or return None if what it has will do."""
        if has is None:
            return f"no {key}"
        if self._is_size(key):
            return None if int(has) >= portable_size(key, wanted) else show_amount(PORTABLE_SIZES[key], int(has))
        is_met = has == wanted or (key not in PROVIDER_KEYS and _at_least(str(has), wanted))
        return None if is_met else f"{key}={has}"

    def mismatch(self, seen: tuple[Reading, ...]) -> Mismatch | None:
        wanted, actual = [], []
        for (key, value), has in zip(self.pairs, seen, strict=True):
            if shortcoming := self._shortcoming(key, value, has):
                wanted.append(f"{key}={value}")
                actual.append(shortcoming)
        if not wanted:
            return None
        asked, found = " ".join(wanted), ", ".join(actual)
        return Mismatch(f"it has {found}; wanted {asked}", asked, found)

    def describe(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.pairs)


def compile_constraints(fleet: ResolvedFleet) -> Iterator[Filter]:
    """Yield a filter for each workload whose layers leave any key set."""
    for index, workload in enumerate(fleet.workloads):
        if workload.layers.constraints:
            field = "constraints" if workload.layers.kind == "portable" else "provider_constraints"
            yield Filter(Source.of("constraints", workload, field), index, Compatible.with_layers(workload.layers))
