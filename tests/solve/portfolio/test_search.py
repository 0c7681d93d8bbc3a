import _thread
import re
import threading
import time

import pytest

import fleetplan
from fleetplan.problem.layout import running_layout
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.incumbent import Incumbent
from fleetplan.solve.portfolio import engines
from fleetplan.solve.portfolio.search import search
from support.shorthand import fleet_of


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


def test_a_repeatable_plan_has_the_same_bytes_each_time(hard):
    first, again, other = (
        fleetplan.plan(hard.model_copy(), time_limit=1.5, repeatable=True, seed=seed).model_dump_json()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_ctrl_c_returns_the_best_plan_so_far(hard):
    sent = []

    def interrupt(progress):
        if progress.value is not None and not sent:
            sent.append(progress)
            _thread.interrupt_main()

    plan = fleetplan.plan(hard, time_limit=3000, on_progress=interrupt)
    assert plan.status == "feasible"
    assert plan.waves is not None
    assert not fleetplan.verify(hard, plan)


def test_an_engine_that_overruns_is_waited_for(hard, monkeypatch):
    ended = []

    def overrun(level):
        level.incumbent.clock.stop()
        time.sleep(0.5)
        ended.append(True)
        yield

    monkeypatch.setattr(engines, "_large_neighbourhood_engine", overrun)
    incumbent = search(compile_fleet(hard), Clock(3000), workers=2)
    assert ended
    assert incumbent.solution is not None


def test_a_fault_in_an_engine_is_raised(hard, monkeypatch):
    def broken(level):
        yield
        raise ZeroDivisionError

    monkeypatch.setattr(engines, "_large_neighbourhood_engine", broken)
    with pytest.raises(ZeroDivisionError):
        search(compile_fleet(hard), Clock(3000), workers=2)


@pytest.mark.parametrize("repeatable", [False, True])
@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit])
def test_a_progress_callback_that_raises_ends_the_search(hard, error, repeatable):
    threads = []

    def broken(progress):
        threads.append(threading.current_thread())
        raise error

    with pytest.raises(error):
        fleetplan.plan(hard, time_limit=3000, workers=2, repeatable=repeatable, on_progress=broken)
    assert threads == [threading.current_thread()]


def test_a_callback_that_raises_on_an_engines_thread_ends_the_search(hard):
    def reserve(layout):
        if threading.current_thread().name.startswith("fleetplan-engine"):
            raise ZeroDivisionError
        return 0.0

    with pytest.raises(ZeroDivisionError):
        search(compile_fleet(hard), Clock(3000), workers=4, reserve=reserve)


def test_other_threads_can_use_the_incumbent_while_an_observer_runs(hard):
    incumbent = Incumbent(problem := compile_fleet(hard), Clock(3000))
    answered = []

    def ask_from_another_thread(solution):
        other = threading.Thread(target=incumbent.lower_bound, args=(0,))
        other.start()
        other.join(10)
        answered.append(not other.is_alive())

    incumbent.observers.append(ask_from_another_thread)
    incumbent.offer(running_layout(problem))
    assert answered == [True]


def test_the_search_leaves_the_time_that_its_caller_reserves(hard):
    clock = Clock(1000, repeatable=True)
    incumbent = search(compile_fleet(hard), clock, reserve=lambda layout: 0 if layout is None else 999.9)
    assert incumbent.solution is not None
    assert not incumbent.finished
    assert clock.left > 990


def test_the_log_says_which_engine_ran_and_what_it_found(hard, run):
    result = run("plan", hard, "--repeatable", "--time-limit", 1.5, "--json", "-v")
    assert re.search(r"first fit took .* s: risk 0, cost \d+", result.stderr)
    assert re.search(
        r"level 2 \(cost\): local search 1 ran for .* s; improvements: \d+, the last to risk 0, cost", result.stderr
    )
    assert f"cost {result.answer['goals']['cost']}, moves {result.answer['goals']['moves']}" in result.stderr


def test_the_log_is_silent_unless_asked_for(run):
    assert run("plan", fleet_of({"a": {"allocatable": {"cpu": 1}}}, {"w": {}}), "--json").stderr == ""
