"""Install fleetplan as users do, and run its main job outside the checkout. `make wheel-check` runs this."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Modules of the user's own that share their names with our source folders.
USER_MODULE = "MINE = True\n"
USE_THE_API = """
import fleetplan, models, planner
assert models.MINE and planner.MINE
assert "site-packages" in fleetplan.__file__, fleetplan.__file__
fleet = fleetplan.load("fleet.toml")
plan = fleetplan.plan(fleet, time_limit=300)
assert plan.succeeded and not fleetplan.verify(fleet, plan)
for name in fleetplan.__all__:
    getattr(fleetplan, name)
"""
USE_AN_EXTRA = """
import fleetplan
fleet = fleetplan.load("scenarios/shop.toml")
plan = fleetplan.plan(fleet, time_limit=300)
for use in (plan.to_pandas, plan.plot):
    try:
        print(type(use()).__name__)
    except fleetplan.MissingExtraError as error:
        print(error)
"""
HAS_TYPES = """
from importlib.resources import files
assert all(files(package).joinpath("py.typed").is_file() for package in ("fleetplan", "fleetplan_models"))
assert files("fleetplan").joinpath("_core.pyi").is_file()
"""
CANNOT_WRITE = """
import fleetplan, os
for folder in (os.path.dirname(fleetplan.__file__), os.path.expanduser("~"), os.getcwd()):
    try:
        os.mkdir(os.path.join(folder, "probe"))
    except PermissionError:
        continue
    raise SystemExit(f"{folder} is writable")
"""
# Root writes anywhere until it gives up these capabilities.
WITHOUT_ROOT_POWERS = ("setpriv", "--inh-caps=-all", "--bounding-set=-all") if os.geteuid() == 0 else ()
LARGE_FLEET_MACHINES = 400


def run(*command, cwd, status=0, variables=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | (variables or {})
    ended = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode != status or "Traceback" in ended.stderr:
        sys.exit(
            f"{' '.join(map(str, command))}\nexited {ended.returncode}, not {status}\n{ended.stdout}{ended.stderr}"
        )
    return ended


def step(message):
    print(f"== {message}", flush=True)


class User:
    """A fresh virtual environment, and a folder to work in."""

    def __init__(self, home):
        venv.create(home / "venv", with_pip=True)
        self.home, self.bin = home, home / "venv" / "bin"

    def pip(self, *args):
        run(self.bin / "pip", *args, "--quiet", cwd=self.home)

    def install(self, requirement):
        self.pip("install", "--constraint", ROOT / "requirements-dev.txt", requirement)
        self.folder = Path(tempfile.mkdtemp(dir=self.home))
        for name in ("models.py", "planner.py"):
            (self.folder / name).write_text(USER_MODULE)
        shutil.copytree(ROOT / "scenarios", self.folder / "scenarios")

    def fleetplan(self, *args, status=0):
        return run(self.bin / "fleetplan", *args, cwd=self.folder, status=status)

    def python(self, *args):
        return run(self.bin / "python", *args, cwd=self.folder)


def main_job(user):
    user.fleetplan("init")
    plan = json.loads(
        user.fleetplan("plan", "fleet.toml", "--time-limit", "300", "--out", "plan.json", "--json").stdout
    )
    assert plan["status"] == "optimal", plan
    user.python("-m", "fleetplan", "verify", "fleet.toml", "plan.json")
    user.fleetplan("report", "fleet.toml", "plan.json", "--out", "plan.html")
    user.fleetplan("whatif", "scenarios/studies/commitments.toml", "--processes", "2", "--only", "reserve 5")
    user.python("-c", USE_THE_API)
    user.fleetplan("apply", "fleet.toml", "plan.json")
    user.python("-c", HAS_TYPES)


def megabytes(folder):
    return sum(path.lstat().st_size for path in folder.rglob("*")) / 1e6


def plan_from_read_only_install(user):
    """A server's account owns neither the install nor a home, and must get the very plan that the owner gets."""
    size = str(LARGE_FLEET_MACHINES)
    generate = (sys.executable, "-m", "benchmarks.generate", user.folder, "--kinds", "priced", "--machines", size)
    fleet = run(*generate, cwd=ROOT).stdout.strip()
    plan = (user.bin / "fleetplan", "plan", fleet, "--repeatable", "--time-limit", "5", "--json")
    home = Path(tempfile.mkdtemp(dir=user.home))
    variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(home))
    # The owner plans second, so that it cannot leave anything behind for the other to use.
    run("chmod", "-R", "a-w", user.home, cwd=ROOT)
    try:
        run(*WITHOUT_ROOT_POWERS, user.bin / "python", "-c", CANNOT_WRITE, cwd=user.folder, variables=variables)
        as_server = run(*WITHOUT_ROOT_POWERS, *plan, cwd=user.folder, variables=variables)
    finally:
        run("chmod", "-R", "u+w", user.home, cwd=ROOT)
    as_owner = run(*plan, cwd=user.folder)
    assert as_server.stdout == as_owner.stdout, "the read-only install gave another plan"
    answer = json.loads(as_server.stdout)
    assert answer["gaps"]["cost"] < 0.05, answer["gaps"]
    print(f"   cost {answer['goals']['cost']}, {answer['gaps']['cost']:.1%} from its bound, for both")


def build_without_a_compiler(sdist, home):
    command = (sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", sdist)
    ended = run(*command, cwd=home, status=1, variables={"CXX": str(home / "no-such-compiler")})
    assert "needs a C++17 compiler" in " ".join(ended.stderr.split()), ended.stderr


def snapshot(folder):
    """Commit the working tree's tracked files to a new repository, so that uncommitted edits are checked too."""
    for name in run("git", "ls-files", "-z", cwd=ROOT).stdout.split("\0"):
        if name and (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "--quiet", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=check", "-c", "user.email=check@example.invalid", "commit", "-m", "Check", cwd=folder)
    return folder


def main():
    with tempfile.TemporaryDirectory(prefix="fleetplan-install-") as name:
        home = Path(name)
        step("build the sdist, and a wheel from it")
        began = time.monotonic()
        strict = "--config-setting=cmake.define.FLEETPLAN_WARNINGS_AS_ERRORS=ON"
        run(sys.executable, "-m", "build", "--no-isolation", strict, "--outdir", home / "dist", ROOT, cwd=home)
        (wheel,) = (home / "dist").glob("*.whl")
        (sdist,) = (home / "dist").glob("*.tar.gz")
        print(f"   a wheel of {wheel.stat().st_size / 1e6:.1f} MB, in {time.monotonic() - began:.0f} s")

        step("a build with no compiler")
        build_without_a_compiler(sdist, home)

        step("the wheel, without extras")
        user = User(home)
        empty, began = megabytes(home / "venv"), time.monotonic()
        user.install(wheel)
        print(
            f"   {megabytes(home / 'venv') - empty:.0f} MB with its dependencies, in {time.monotonic() - began:.0f} s"
        )

        step("a large fleet, from a read-only install with no writable home")
        plan_from_read_only_install(user)

        step("the main job")
        main_job(user)
        assert "pip install '.[notebook]'" in user.python("-c", USE_AN_EXTRA).stdout
        # A blank address, so that nothing is contacted whatever is installed.
        study = ("whatif", "scenarios/studies/commitments.toml", "--scheduler", " ")
        assert "pip install '.[dask]'" in user.fleetplan(*study, status=2).stderr

        step("the wheel, with extras")
        user.install(f"{wheel}[notebook,dask]")
        main_job(user)
        assert user.python("-c", USE_AN_EXTRA).stdout.split() == ["DataFrame", "Axes"]

        step("from git")
        user.pip("uninstall", "--yes", "fleetplan")
        user.install(f"git+{snapshot(home / 'clone').as_uri()}")
        main_job(user)
        step("all installs work")


if __name__ == "__main__":
    main()
