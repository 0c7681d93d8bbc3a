"""GPU devices. A replica's devices are the bits of an integer, and loads are in thousandths of a device."""

import math
from collections.abc import Iterable, Sequence

from fleetplan import _core
from fleetplan_models.quantities import WHOLE_GPU

# Devices that are not known, or not chosen yet.
UNASSIGNED = -1


def to_mask(devices: Iterable[int]) -> int:
    """Return the mask of these device numbers."""
    return sum(1 << device for device in set(devices))


def to_devices(mask: int) -> tuple[int, ...]:
    """Return the device numbers in a mask, in ascending order."""
    return tuple(device for device in range(mask.bit_length()) if mask >> device & 1)


def held_loads(devices: int, held: int) -> list[int]:
    """Return each device's load when `held` thousandths fill them from the last one down."""
    return [min(WHOLE_GPU, max(0, held - WHOLE_GPU * after)) for after in reversed(range(devices))]


def charge(loads: list[int], need: int, mask: int, sign: int = 1) -> None:
    """Add one replica to the loads of its devices, or take it off.

    Args:
        loads: What each device carries. It is changed in place.
        need: The replica's share of one device, or its multiple of a whole one.
        mask: Its devices.
        sign: 1 to add it, and -1 to take it off.
    """
    for device in to_devices(mask):
        loads[device] += sign * min(need, WHOLE_GPU)


def best_fit(loads: Sequence[int], need: int) -> int | None:
    """Return the fullest devices that can take one more replica, or None if too few can.

    Args:
        loads: What each device already carries.
        need: A share of one device, or a multiple of a whole one.
    """
    masks = _core.pack_devices(loads, [need]) if need else [0]
    return None if masks is None else masks[0]


def pack(loads: Sequence[int], needs: Sequence[int]) -> list[int] | None:
    """Return a mask for each need, by best-fit decreasing with bounded backtracking, or None if no way was found.

    Args:
        loads: What each device already carries.
        needs: For each replica, a share of one device or a multiple of a whole one.
    """
    return _core.pack_devices(loads, needs)


def pack_or_overload(loads: Sequence[int], needs: Sequence[int]) -> list[int]:
    """Return a mask for each need as `pack` does or, where that fails, masks that overload the first devices.

    Args:
        loads: What each device already carries.
        needs: For each replica, a share of one device or a multiple of a whole one.
    """
    if (masks := pack(loads, needs)) is not None:
        return masks
    loads, masks = list(loads), []
    for need in needs:
        first_devices = range(min(len(loads), math.ceil(need / WHOLE_GPU)))
        masks.append(best_fit(loads, need) or to_mask(first_devices))
        charge(loads, need, masks[-1])
    return masks
