from itertools import count, islice
from types import SimpleNamespace

import pytest

from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio.scheduler import Job, Scheduler


def level_of(seconds):
    return SimpleNamespace(clock=Clock(seconds, repeatable=True), over=False, incumbent=SimpleNamespace(observers=[]))


def steady(level):
    while True:
        level.clock.charge(0.01)
        yield


def test_engines_share_the_time_by_weight_after_their_handicaps():
    level = level_of(10)
    heavy, light = Job("heavy", steady(level), lambda: 3), Job("light", steady(level), lambda: 1)
    late = Job("late", steady(level), lambda: 1, handicap_seconds=100)
    Scheduler(level, [heavy, light, late]).run(1)
    assert [heavy.seconds, light.seconds, late.seconds] == pytest.approx([7.5, 2.5, 0], abs=0.05)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_level_ends_when_every_engine_is_exhausted(threads):
    level = level_of(1000)
    jobs = [Job(f"of {steps}", islice(count(), steps), lambda: 1) for steps in (0, 5, 20)]
    Scheduler(level, jobs).run(threads)
    assert [job.steps for job in jobs] == [1, 6, 21]
    assert level.incumbent.observers == []


def test_a_level_that_is_over_takes_no_further_step():
    level = level_of(1000)

    def prove():
        level.over = True
        yield

    jobs = [Job("proof", prove(), lambda: 1), Job("other", steady(level), lambda: 1)]
    Scheduler(level, jobs).run(1)
    assert [job.steps for job in jobs] == [1, 0]
