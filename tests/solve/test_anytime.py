import _thread
import threading

import pytest

import fleetplan
from fleetplan import Fleet
from fleetplan.problem.problem import compile_fleet
from fleetplan.solve.clock import Clock
from fleetplan.solve.portfolio import engines
from fleetplan.solve.portfolio.search import search


@pytest.fixture(scope="module")
def hard():
    """Too large for the exact model, and first fit does not reach its bound."""
    machines = [
        {"name": f"m{i}", "allocatable": {"cpu": 90 + i % 23, "disk_mb": 110 - i % 19}, "price": 100 + i * 7 % 31}
        for i in range(150)
    ]
    workloads = [
        {"name": f"w{i}", "requests": {"cpu": 11 + i * 5 % 29, "disk_mb": 9 + i * 11 % 37}, "running": [f"m{i // 2}"]}
        for i in range(300)
    ]
    return Fleet.model_validate({"policy": {"goals": ["cost"]}, "machines": machines, "workloads": workloads})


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


def test_an_engine_that_overruns_is_left_behind(hard, monkeypatch):
    release = threading.Event()
    clock = Clock(3000)

    def hang(*_):
        clock.stop()
        release.wait()

    monkeypatch.setattr(engines, "work_on", hang)
    incumbent = search(compile_fleet(hard), clock)
    release.set()
    assert incumbent.solution is not None
    assert not incumbent.finished


def test_a_fault_in_an_engine_is_raised(hard, monkeypatch):
    def broken(level):
        yield
        raise ZeroDivisionError

    monkeypatch.setattr(engines, "large_neighbourhood_engine", broken)
    with pytest.raises(ZeroDivisionError):
        search(compile_fleet(hard), Clock(3000), workers=2)
