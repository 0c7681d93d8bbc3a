"""Time a whole command, with its peak memory."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

FLEETPLAN = (sys.executable, "-m", "fleetplan")
ROOT = Path(__file__).parents[1]
# A child's peak memory starts at its parent's, so a bare interpreter stands in between.
_METER = """
import json, os, sys, time
began = time.monotonic()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(sys.argv[1], "w") as file:
    json.dump([os.waitstatus_to_exitcode(status), time.monotonic() - began, peak], file)
"""


class Finished(NamedTuple):
    """How a timed command ended, and what it used."""

    # None if it was killed for running too long.
    status: int | None
    seconds: float
    # Of its largest process.
    peak_mib: float
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The last line that it wrote to standard error."""
        return self.stderr.strip().rpartition("\n")[2] or f"exit status {self.status}"


def run_command(*words: object, timeout: float | None = None) -> Finished:
    """Run a command to its end, or kill it and all that it started after `timeout` seconds."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with TemporaryDirectory() as folder:
        report = Path(folder, "usage.json")
        command = [sys.executable, "-IS", "-c", _METER, str(report), *map(str, words)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment, process_group=0) as meter:
            try:
                stdout, stderr = meter.communicate(timeout=timeout)
            except subprocess.TimeoutExpired as overrun:
                return Finished(None, overrun.timeout, 0.0, "", f"killed after {timeout:.0f} s")
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(meter.pid, signal.SIGKILL)
        if not report.exists():
            raise OSError(f"cannot run {words[0]}: {stderr.strip().splitlines()[-1]}")
        status, seconds, peak_mib = json.loads(report.read_text())
        return Finished(status, seconds, peak_mib, stdout, stderr)
