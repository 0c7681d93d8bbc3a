"""A sweep on a real scheduler and two workers, which this file starts on 127.0.0.1."""

import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import psutil
import pytest
from distributed import Client

from fleetplan.operations.whatif import cluster as dask
from fleetplan.operations.whatif.sweep import sweep
from fleetplan_models.errors import InputError

# Even with no dashboard, each process serves HTTP, and by default on every interface.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def cluster(tmp_path):
    """Yield a client, and each worker's process by name."""
    contact = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(program, *flags):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--scheduler-file", contact]
            process = stack.enter_context(subprocess.Popen([*command, *LOOPBACK, *flags], cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        single = ("--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        workers = {name: start("worker", "--name", name, *single) for name in ("doomed", "other")}
        client = stack.enter_context(Client(scheduler_file=str(contact), timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        processes = (psutil.Process(each.pid) for each in (scheduler, *workers.values()))
        assert {link.laddr.ip for each in processes for link in each.net_connections()} == {"127.0.0.1"}
        yield client, workers


def test_a_worker_killed_part_way_loses_no_scenario(cluster, study):
    client, workers = cluster
    address = next(key for key, info in client.scheduler_info()["workers"].items() if info["name"] == "doomed")
    factors, frozen = list(range(2, 14)), Event()
    path = study({"name": "x${by}", "matrix": {"by": factors}, "edits": [{"reprice": {"by": "${by}"}}]})

    def freeze(_):
        # Frozen first, so that it is sure to hold a scenario when it dies.
        if not frozen.is_set():
            workers["doomed"].send_signal(signal.SIGSTOP)
            frozen.set()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sweep, path, scheduler=client.scheduler.address, on_result=freeze, time_limit=300)
        try:
            wait_for(lambda: frozen.is_set() and client.processing()[address])
        finally:
            workers["doomed"].kill()
        comparison = running.result()
    assert [(row.status, row.cost) for row in comparison.rows] == [("optimal", 0.75 * by) for by in (1, *factors)]
    assert len(client.nthreads()) == 1


def test_a_scheduler_that_does_not_answer_is_named(study, monkeypatch):
    monkeypatch.setattr(dask, "_CONNECT_SECONDS", 0.1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="scheduler: cannot reach"):
            sweep(study({"name": "same"}), scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_port_that_accepts_and_never_answers_ends_with_the_time_limit(study, monkeypatch):
    monkeypatch.setattr(dask, "_CONNECT_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(InputError, match="no scheduler answered"):
        sweep(study({"name": "same"}), scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}", time_limit=1)
