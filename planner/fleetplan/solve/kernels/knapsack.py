"""The most valuable load for one machine: found by ruin and recreate, or proved by branch and bound."""

from typing import NamedTuple

from fleetplan.problem.primitives import Floats, Ints
from fleetplan.solve.kernels.jit import helper, kernel
from fleetplan.solve.kernels.reference import by_reference
from fleetplan_models.quantities import WHOLE_GPU

_TINY = 1e-9


class Sack(NamedTuple):
    # By shape. `cap` is how many more may be taken.
    value: Floats
    cap: Ints
    demand: Ints
    gpu: Ints
    # What is free, by resource and by GPU device.
    free: Ints
    devices: Ints
    # The load in hand as rows of shape and devices, the load to go back to, and the shapes of the best one.
    load: Ints
    kept: Ints
    best: Ints
    # Working space, by shape and by resource.
    fitting: Ints
    weights: Floats
    # The random state, and the work done.
    status: Ints


@helper
def _chance(s: Sack) -> float:
    s.status[0] = s.status[0] * 6364136223846793005 + 1442695040888963407
    return float(s.status[0] >> 40 & 0xFFFFFF) / (1 << 24)


@helper
def _take(s: Sack, shape: int, mask: int, sign: int) -> None:
    s.cap[shape] -= sign
    for resource in range(len(s.free)):
        s.free[resource] -= sign * s.demand[shape, resource]
    for device in range(len(s.devices) * (mask > 0)):
        s.devices[device] -= sign * min(s.gpu[shape], WHOLE_GPU) * (mask >> device & 1)


@helper
def _tightest_devices(s: Sack, need: int) -> int:
    mask = 0
    for _ in range(-(-need // WHOLE_GPU)):
        chosen = -1
        for device in range(len(s.devices)):
            if (
                s.devices[device] >= min(need, WHOLE_GPU)
                and not mask >> device & 1
                and (chosen < 0 or s.devices[device] < s.devices[chosen])
            ):
                chosen = device
        mask |= 1 << chosen
    return mask


@helper
def _most_gpu(s: Sack) -> int:
    widest = whole = 0
    for device in range(len(s.devices)):
        widest, whole = max(widest, s.devices[device]), whole + (s.devices[device] == WHOLE_GPU)
    return max(widest, whole * WHOLE_GPU)


@helper
def _narrow(s: Sack, count: int, noise: float) -> tuple[int, int, int]:
    """Keep the shapes that still fit. Return their number, the best buy for its size, and the most valuable."""
    for resource in range(len(s.free)):
        s.weights[resource] = (1 + 4 * noise * _chance(s)) / (s.free[resource] + 0.5)
    most_gpu, left, buy, dearest, best_ratio, best_value = _most_gpu(s), 0, -1, -1, 0.0, 0.0
    for position in range(count):
        shape, size = s.fitting[position], _TINY
        fits = s.cap[shape] > 0 and s.gpu[shape] <= most_gpu
        for resource in range(len(s.free)):
            fits &= s.demand[shape, resource] <= s.free[resource]
            size += s.demand[shape, resource] * s.weights[resource]
        if fits:
            s.fitting[left], left = shape, left + 1
            if s.value[shape] * (1 + noise) > best_ratio * size:
                ratio = s.value[shape] * (1 + noise * _chance(s)) / size
                if ratio > best_ratio:
                    buy, best_ratio = shape, ratio
            if s.value[shape] > best_value:
                dearest, best_value = shape, s.value[shape]
    s.status[1] += count + 8
    return left, buy, dearest


@kernel
def find_load(sack: Sack, shapes: Ints, start: Ints, tries: int) -> int:
    """Look for the best load of these shapes, from one that fits but for its caps. Return its length in `best`."""
    s = by_reference(sack)
    size = kept = best = 0
    worth, kept_worth, best_worth = 0.0, 0.0, 0.0
    for shape in start:
        if s.cap[shape] > 0 and s.gpu[shape] <= _most_gpu(s):
            s.load[size, 0], s.load[size, 1] = shape, _tightest_devices(s, s.gpu[shape])
            _take(s, shape, s.load[size, 1], 1)
            size, worth = size + 1, worth + s.value[shape]
    for attempt in range(tries):
        count, noise = len(shapes), 0.4 * _chance(s) ** 2 * (attempt > 0)
        for position in range(count):
            s.fitting[position] = shapes[position]
        forced = attempt > 0 and _chance(s) < 0.5
        while size < len(s.load):
            count, shape, dearest = _narrow(s, count, noise)
            if not count:
                break
            if worth + s.value[dearest] > best_worth + _TINY:
                for position in range(size):
                    s.best[position] = s.load[position, 0]
                s.best[size], best, best_worth = dearest, size + 1, worth + s.value[dearest]
            if forced:
                shape, forced = s.fitting[int(_chance(s) * count)], False
            elif _chance(s) < 0.3 * (attempt > 0):
                shape = dearest
            s.load[size, 0], s.load[size, 1] = shape, _tightest_devices(s, s.gpu[shape])
            _take(s, shape, s.load[size, 1], 1)
            size, worth = size + 1, worth + s.value[shape]
        # A load that is nearly as good is kept too, so that the search can wander.
        keep = worth >= kept_worth * (1 - 0.02 * _chance(s))
        for position in range(size):
            _take(s, s.load[position, 0], s.load[position, 1], -1)
            if keep:
                s.kept[position, 0], s.kept[position, 1] = s.load[position, 0], s.load[position, 1]
        if keep:
            kept, kept_worth = size, worth
        size, worth, ruin = 0, 0.0, (1.5 + 2.5 * _chance(s)) / max(1, kept)
        for position in range(kept * (attempt + 1 < tries)):
            if _chance(s) > ruin:
                s.load[size, 0], s.load[size, 1] = s.kept[position, 0], s.kept[position, 1]
                _take(s, s.load[size, 0], s.load[size, 1], 1)
                size, worth = size + 1, worth + s.value[s.load[size, 0]]
        s.status[1] += 4 * kept
    return best


@kernel
def prove_load(sack: Sack, shapes: Ints, loss: Floats, gain: Floats, ceiling: float, floor: float, work: int) -> int:
    """Look at every load worth more than `floor`, devices aside. Return the best one's length, or -1 if work ran out.

    No load is worth more than `ceiling` less the `loss` of each replica in it. Losses ascend, and those from
    `shapes[i]` on that are negative add up to no more than `gain[i]`.
    """
    s = by_reference(sack)
    size = best = position = 0
    worth, lost, end = 0.0, 0.0, s.status[1] + work
    while s.status[1] < end:
        s.status[1] += 1
        if position < len(shapes) and ceiling - lost + gain[position] - max(0.0, loss[position]) > floor + _TINY:
            shape = shapes[position]
            fits = s.cap[shape] > 0
            for resource in range(len(s.free)):
                fits &= s.demand[shape, resource] <= s.free[resource]
            if not fits:
                position += 1
                continue
            if size == len(s.load):
                return -1
            _take(s, shape, 0, 1)
            s.load[size, 0], size = position, size + 1
            worth, lost = worth + s.value[shape], lost + loss[position]
            if worth > floor + _TINY:
                best, floor = size, worth
                for each in range(size):
                    s.best[each] = shapes[s.load[each, 0]]
        elif size:
            size -= 1
            position = s.load[size, 0]
            _take(s, shapes[position], 0, -1)
            worth, lost = worth - s.value[shapes[position]], lost - loss[position]
            position += 1
        else:
            return best
    return -1
