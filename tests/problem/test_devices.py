import random
from itertools import combinations

import pytest

from fleetplan.problem.devices import best_fit, charge, held_loads, pack, to_devices, to_mask


def can_pack(loads, needs):
    if not needs:
        return True
    each, wanted = min(needs[0], 1000), -(-needs[0] // 1000)
    for chosen in combinations(range(len(loads)), wanted):
        after = [load + each * (device in chosen) for device, load in enumerate(loads)]
        if max(after) <= 1000 and can_pack(after, needs[1:]):
            return True
    return False


def test_packing_agrees_with_enumeration():
    dice, packed = random.Random(0), 0
    for _ in range(500):
        loads = [dice.choice([0, 0, 0, 250, 600, 1000]) for _ in range(dice.randint(0, 4))]
        needs = [dice.choice([200, 250, 300, 400, 450, 600, 1000, 2000]) for _ in range(dice.randint(0, 6))]
        masks = pack(loads, needs)
        assert (masks is not None) == can_pack(loads, needs)
        if masks:
            packed += 1
            for need, mask in zip(needs, masks, strict=True):
                assert len(to_devices(mask)) == -(-need // 1000)
                charge(loads, need, mask)
            assert max(loads) <= 1000
    assert packed > 50


def test_packing_backtracks_where_best_fit_fails():
    assert pack([0, 0], [400, 400, 300, 300, 300, 300]) is not None


@pytest.mark.parametrize(
    ("loads", "need", "devices"),
    [
        ([0, 500, 700, 500], 400, [1]),
        ([300, 0, 0, 0], 2000, [1, 2]),
        ([], 0, []),
        ([1000], 0, []),
        ([700, 700], 400, None),
        ([1, 0], 2000, None),
    ],
)
def test_best_fit_takes_the_first_of_the_fullest_devices(loads, need, devices):
    assert best_fit(loads, need) == (None if devices is None else to_mask(devices))


def test_what_is_held_fills_the_last_devices():
    assert held_loads(3, 1500) == [0, 500, 1000]
