"""GPU devices. A replica's devices are the bits of an integer."""

from collections.abc import Iterable, Sequence

import numpy as np

from fleetplan.problem.primitives import Ints
from fleetplan_models.quantities import WHOLE_GPU

# Devices that are not known, or not chosen yet.
UNASSIGNED = -1
_MOST_STEPS = 2000


def to_mask(devices: Iterable[int]) -> int:
    return sum(1 << device for device in set(devices))


def to_devices(mask: int) -> tuple[int, ...]:
    return tuple(device for device in range(mask.bit_length()) if mask >> device & 1)


def held_loads(devices: int, held: int) -> list[int]:
    """Return each device's load when `held` thousandths fill them from the last one down."""
    return [min(WHOLE_GPU, max(0, held - WHOLE_GPU * after)) for after in reversed(range(devices))]


def charge(loads: list[int], need: int, mask: int, sign: int = 1) -> None:
    for device in to_devices(mask):
        loads[device] += sign * min(need, WHOLE_GPU)


def best_fit(loads: Sequence[int], need: int) -> int | None:
    """Return the fullest devices that can take one more replica."""
    each, wanted = min(need, WHOLE_GPU), -(-need // WHOLE_GPU)
    fitting = sorted((-load, device) for device, load in enumerate(loads) if load + each <= WHOLE_GPU)
    return to_mask(device for _, device in fitting[:wanted]) if len(fitting) >= wanted else None


def pack_sorted(loads: Ints, devices: int, needs: Ints, count: int, masks: Ints) -> bool:
    """Give devices to the first `count` needs, which descend, by best fit with bounded backtracking.

    It changes `loads` and fills `masks`. The search kernel compiles this very function, hence its plain style.
    """
    first_share = 0
    while first_share < count and needs[first_share] >= WHOLE_GPU:
        left = needs[first_share] // WHOLE_GPU
        masks[first_share] = 0
        for device in range(devices):
            if left > 0 and loads[device] == 0:
                loads[device] = WHOLE_GPU
                masks[first_share] |= 1 << device
                left -= 1
        if left > 0:
            return False
        first_share += 1
    # While it searches, `masks` holds device numbers. Devices with equal loads are alike, so one of each is tried.
    at, below = first_share, WHOLE_GPU
    for _ in range(count + _MOST_STEPS):
        if at == count:
            for share in range(first_share, count):
                masks[share] = 1 << masks[share]
            return True
        chosen = -1
        for device in range(devices):
            fits = loads[device] < below and loads[device] + needs[at] <= WHOLE_GPU
            if fits and (chosen < 0 or loads[device] > loads[chosen]):
                chosen = device
        if chosen >= 0:
            loads[chosen] += needs[at]
            masks[at] = chosen
            at, below = at + 1, WHOLE_GPU
        elif at == first_share:
            return False
        else:
            at -= 1
            loads[masks[at]] -= needs[at]
            below = loads[masks[at]]
    return False


def pack(loads: Sequence[int], needs: Sequence[int]) -> list[int] | None:
    """Return devices for all the needs at once, or None if no way was found."""
    order = sorted(range(len(needs)), key=lambda index: -needs[index])
    masks = np.zeros(len(needs), dtype=np.int64)
    descending = np.array([needs[index] for index in order], dtype=np.int64)
    if not pack_sorted(np.array(loads, dtype=np.int64), len(loads), descending, len(needs), masks):
        return None
    return [mask for _, mask in sorted(zip(order, masks.tolist(), strict=True))]
