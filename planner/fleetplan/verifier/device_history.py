"""GPU devices through a rollout. Where the fleet or a stop does not name them, any reading that fits will do."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, permutations, product

from fleetplan.verifier.devices import Devices, can_pack, device_share, free_shares
from fleetplan.verifier.faults import Fault
from fleetplan.verifier.index import IndexedMachine

_MOST_READINGS = 720


@dataclass
class Stay:
    """One replica's time on a machine, from the wave of its start (0 if running) to that of its stop, if any."""

    demand: int
    devices: Devices | None
    first: int = 0
    last: int | None = None
    # Its devices were worked out from the plan, and so must be shown to fit.
    assumed: bool = False


@dataclass
class Tenancy:
    """What one workload's like replicas do on one machine."""

    name: str
    stays: list[Stay] = field(default_factory=list)
    stops: list[tuple[int, Devices | None]] = field(default_factory=list)
    final: list[Devices] = field(default_factory=list)

    def settle(self) -> list[Stay] | None:
        """Match named devices to stays. Return the stays left for stops that name none, or None if none can match."""
        left = list(self.stays)
        for wave, devices in (*self.stops, *((None, devices) for devices in self.final)):
            if devices is None:
                continue
            earlier = [at for at, stay in enumerate(left) if wave is None or stay.first < wave]
            fitting = [at for wanted in (None, devices) for at in earlier if left[at].devices == wanted]
            if not fitting:
                return None
            stay = left.pop(fitting[-1])
            stay.assumed, stay.devices, stay.last = stay.devices is None, devices, wave
        return left


class DeviceHistory:
    """The stays of GPU replicas on every machine, collected while the waves are replayed."""

    def __init__(self) -> None:
        self._tenancies: dict[IndexedMachine, dict[Hashable, Tenancy]] = defaultdict(dict)

    def tenancy(self, machine: IndexedMachine, name: str, version: Hashable = None) -> Tenancy:
        if (name, version) not in self._tenancies[machine]:
            self._tenancies[machine][name, version] = Tenancy(name)
        return self._tenancies[machine][name, version]

    def check(self) -> Iterator[Fault]:
        for machine, tenancies in self._tenancies.items():
            yield from _check_machine(machine, list(tenancies.values()))


def _check_machine(machine: IndexedMachine, tenancies: Sequence[Tenancy]) -> Iterator[Fault]:
    unmatched, stop_waves = [], []
    for tenancy in tenancies:
        left = tenancy.settle()
        if left is None:
            yield Fault("gpu", f"the waves do not lead {tenancy.name} on {machine.name} from its devices to the plan's")
            return
        waves = [wave for wave, devices in tenancy.stops if devices is None]
        stop_waves += waves[: len(left)]
        unmatched.append(left[: len(waves)])
    stays = [stay for tenancy in tenancies for stay in tenancy.stays]
    moments = sorted({stay.first for stay in stays} - {0})
    if not moments:
        return
    orders = [
        islice(permutations(left), _MOST_READINGS if len({s.devices for s in left}) > 1 else 1) for left in unmatched
    ]
    fault = None
    for reading in islice(product(*orders), _MOST_READINGS):
        stopped = [stay for order in reading for stay in order]
        if any(stay.first >= wave for stay, wave in zip(stopped, stop_waves, strict=True)):
            continue
        for stay, wave in zip(stopped, stop_waves, strict=True):
            stay.last = wave
        if not (fault := _overfill(machine, stays, moments)):
            return
    yield Fault("gpu", fault or f"the waves stop a replica on {machine.name} before it starts on its devices")


def _span(stay: Stay, moments: Sequence[int]) -> range:
    """Return the positions of the moments at which a replica holds its devices."""
    finish = len(moments) if stay.last is None else bisect_right(moments, stay.last)
    return range(bisect_right(moments, stay.first - 1), finish)


def _overfill(machine: IndexedMachine, stays: Sequence[Stay], moments: Sequence[int]) -> str | None:
    """Look at each wave with a start, before any of its stops has freed a device."""
    free = [[share] * len(moments) for share in free_shares(machine.resolved)]
    must_fit = set()
    for stay in stays:
        devices = [device for device in stay.devices or () if 0 <= device < len(free)]
        for device, moment in product(devices, _span(stay, moments)):
            free[device][moment] -= device_share(stay.demand)
            if stay.assumed or moments[moment] == stay.first:
                must_fit.add((moment, device))
    for moment, device in sorted(must_fit):
        if free[device][moment] < 0:
            return f"wave {moments[moment]}: device {device} of {machine.name} is overfilled"
    unplaced = [(stay.demand, _span(stay, moments).stop) for stay in stays if stay.devices is None]
    if not can_pack(free, unplaced):
        return f"no devices were found for the running replicas on {machine.name} that leave room for its starts"
    return None
