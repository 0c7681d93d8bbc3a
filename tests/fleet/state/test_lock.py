import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetplan.fleet.state.store import locked

HOLDER = """
import pathlib, sys
from fleetplan.fleet.state.store import locked
with locked(pathlib.Path(sys.argv[1])):
    print("held", flush=True)
    sys.stdin.read()
"""


def take(path):
    with locked(path):
        return "taken"


@pytest.mark.parametrize("name", ["fleet.state.json", "link.state.json"])
def test_the_lock_keeps_another_process_waiting_until_its_holder_dies(tmp_path, name):
    state = tmp_path / "fleet.state.json"
    (tmp_path / "link.state.json").symlink_to(state)
    command = [sys.executable, "-c", HOLDER, state]
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        assert holder.stdout.readline().strip() == b"held"
        waiting = pool.submit(take, tmp_path / name)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=0.5)
        holder.kill()
        assert waiting.result(timeout=60) == "taken"


def test_an_error_frees_the_lock_and_is_not_blamed_on_it(tmp_path):
    with pytest.raises(PermissionError), locked(tmp_path / "a.state.json"):
        raise PermissionError
    assert take(tmp_path / "a.state.json") == "taken"


def test_a_missing_folder_is_named_and_not_created(tmp_path, refusal):
    (error,) = refusal(take, tmp_path / "typo" / "a.state.json")
    assert (error.file, error.message) == (str(tmp_path / "typo"), "is not a folder")
    assert not list(tmp_path.iterdir())


def test_a_lock_that_cannot_be_made_names_the_state(tmp_path, refusal):
    (tmp_path / ".a.state.json.lock").mkdir()
    (error,) = refusal(take, tmp_path / "a.state.json")
    assert error.file == str(tmp_path / "a.state.json")
    assert error.message.startswith("cannot be locked")
