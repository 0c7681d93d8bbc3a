"""Walk a draft until it is sound, opening more machines where the walk cannot mend it."""

from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from fleetplan.problem.primitives import Floats
from fleetplan.solve.kernels.board import MOVES
from fleetplan.solve.level import Level
from fleetplan.solve.local_search.aims import Aims
from fleetplan.solve.local_search.draft import Draft
from fleetplan.solve.local_search.growth import grow
from fleetplan.solve.local_search.lineup import Slots
from fleetplan.solve.local_search.walker import Walker

# The seconds that a walk may go without progress, and how many more for each replica.
_STALL, _STALL_PER_ITEM = 0.03, 6e-6
_LONGEST_STEP = 0.1


class Attempt(NamedTuple):
    draft: Draft
    # Scales how long the walk may go without progress.
    patience: float
    # How many times the walk may start, with more machines each time.
    rounds: int = 1
    slots: Slots | None = None


def walk_until_sound(
    level: Level, walker: Walker, patience: float, *, urgent: bool = False
) -> Generator[None, None, bool]:
    """Walk while the damage keeps falling, and unless `urgent` while no sketch waits. Return whether it is sound."""
    allowance = patience * (_STALL + _STALL_PER_ITEM * len(walker.board.items))
    step, least, stalled = min(_LONGEST_STEP, allowance / 4), np.inf, 0.0
    while stalled < allowance and level.clock.left and not walker.stranded:
        if walker.run(step, until_sound=True):
            return True
        if level.pattern_solutions and not urgent:
            break
        damage = walker.damage()
        least, stalled = (damage, 0.0) if damage < 0.93 * least else (least, stalled + step)
        yield
    return False


def mend(
    level: Level,
    attempt: Attempt,
    aims: Aims,
    price: Floats,
    promising: Callable[[Draft], bool],
    random: np.random.Generator,
) -> Generator[None, None, Draft | None]:
    """Return a sound draft, or None once rounds run out or more machines would no longer be `promising`."""
    draft, patience, rounds, slots = attempt
    homes = draft.home_machines(level.problem)
    if rounds == 1 and np.count_nonzero(~draft.open[homes[homes >= 0]]) > aims.limits[MOVES]:
        return None
    for turn in range(1, rounds + 1):
        walker = Walker(level.problem, draft, aims, level.clock, int(random.integers(2**62)), slots)
        if (yield from walk_until_sound(level, walker, patience, urgent=attempt.slots is not None)):
            return walker.draft()
        if turn == rounds or not level.clock.left or (level.pattern_solutions and not attempt.slots):
            break
        needy, lack = walker.trouble(random)
        preferences = "preferences" in level.residual.held
        grown = grow(
            level.problem,
            walker.draft(saved=False),
            needy,
            lack * 1.4**turn / 2,
            price + 1e-9,
            random,
            preferences=preferences,
        )
        if grown is None or not promising(grown):
            break
        draft, slots = grown, None
    return None
