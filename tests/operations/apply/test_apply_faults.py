import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetplan.fleet.documents.plans import write_plan
from fleetplan.fleet.state.locate import state_path
from fleetplan.fleet.state.store import locked, read_state
from fleetplan.operations.apply.apply import apply
from fleetplan.operations.load import load
from fleetplan_models.errors import InputError
from operations.apply.test_apply import DEAR, Site

# Forks one apply for each line that the writing of a state runs, and kills it on that line.
KILLER = """
import os, signal, sys
from fleetplan.operations.load import load
from fleetplan.operations.apply.apply import apply
from fleetplan import read_state, state_path

fleet, plan = sys.argv[1:]
apply(fleet, plan, through_wave=1)
state = state_path(fleet)
before = state.read_bytes()

def die_on_line(left):
    def trace(frame, event, _):
        nonlocal left
        if not frame.f_code.co_filename.endswith(("write.py", "store.py", "apply.py")):
            return None
        if event == "line" and (left := left - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
    sys.settrace(trace)

for line in range(1, 1000):
    state.write_bytes(before)
    if (child := os.fork()) == 0:
        die_on_line(line)
        apply(fleet, plan)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    load(fleet)
    print(status, read_state(state).last.done, flush=True)
    if status == 0:
        break
"""


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, DEAR)
    site.solution = site.plan()
    return site


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the killer forks")
def test_killing_apply_at_any_point_leaves_a_state_that_opens(site, tmp_path):
    write_plan(site.solution, tmp_path / "plan.json")
    command = [sys.executable, "-c", KILLER, site.path, tmp_path / "plan.json"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout.splitlines()
    assert set(lines) == {f"{-signal.SIGKILL} 1", f"{-signal.SIGKILL} 4", "0 4"}


def test_a_full_disk_leaves_the_old_state_and_no_draft(site, tmp_path, monkeypatch):
    apply(site.path, site.solution, through_wave=1)
    before = sorted(tmp_path.iterdir()), load(site.path)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(InputError, match="No space left"):
        patch.setattr(os, "fsync", full)
        apply(site.path, site.solution)
    assert (sorted(tmp_path.iterdir()), load(site.path)) == before
    assert apply(site.path, site.solution).status == "applied"


def test_of_two_applies_at_once_one_waits_and_is_refused(site):
    file = state_path(site.path)
    with ThreadPoolExecutor(2) as pool:
        with locked(file):
            both = [pool.submit(apply, site.path, site.solution) for _ in range(2)]
            with pytest.raises(TimeoutError):
                both[0].result(timeout=0.2)
            assert not file.exists()
        assert sorted(each.result().status for each in both) == ["applied", "refused"]
    assert read_state(file).serial == 1
